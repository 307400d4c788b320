"""What a run ends with in the terminal."""

import textwrap
from collections.abc import Callable

from tabulate import tabulate

from tumorbench.evaluation.erasure import Erasure
from tumorbench.report.findings import Findings, ModelFindings
from tumorbench.report.numbers import UNDEFINED, decimal, percent, with_interval


def _verdict(erasure: Erasure | None) -> str:
    return f"{'passes' if erasure.passed else 'FAILS'}, {erasure.auroc.value:.2f}" if erasure else UNDEFINED


def overview(findings: Findings, warnings: list[str]) -> str:
    """A table of the models, without the columns that none has, and the warnings."""
    columns: dict[str, Callable[[ModelFindings], str]] = {
        "validation": lambda model: percent(model.val_accuracy),
        "test accuracy (95% interval)": lambda model: with_interval(model.test.accuracy),
        "uncorrected": lambda model: percent(model.uncorrected.accuracy.value if model.uncorrected else None),
        "by patient": lambda model: percent(model.patient_accuracy.value),
        "on leaked": lambda model: percent(model.leaked.accuracy.value),
        "on clean": lambda model: percent(model.clean.accuracy.value if findings.test_leaked else None),
        "shortcut check": lambda model: _verdict(model.erasure),
        "map on tumour": lambda model: percent(
            model.located["chosen"].pointing.value if model.located else None
        ),
        "external accuracy": lambda model: percent(
            model.external_test.accuracy.value if model.external_test else None
        ),
        "external AUROC": lambda model: decimal(
            model.external_test.detection_auroc.value if model.external_test else None
        ),
    }
    cells = {heading: list(map(cell, findings.by_model.values())) for heading, cell in columns.items()}
    table = {"model": list(findings.by_model)} | {
        heading: own for heading, own in cells.items() if set(own) != {UNDEFINED}
    }
    lines = [
        f"\nScores{' on synthetic data' if findings.synthetic else ''}, best on validation first:\n",
        tabulate(table, "keys", disable_numparse=True),
        "",
        *(textwrap.fill(text, 110, initial_indent="Warning: ", subsequent_indent="  ") for text in warnings),
    ]
    return "\n".join(lines)
