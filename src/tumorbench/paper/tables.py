"""The paper's tables, as text. LaTeX and Word each lay them out."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from tumorbench.evaluation.metrics import Metrics
from tumorbench.report.cohort import Count
from tumorbench.report.findings import Findings, ModelFindings
from tumorbench.report.numbers import UNDEFINED, decimal, p_value, points, whole, with_interval
from tumorbench.report.results import Results
from tumorbench.statistics.figures import Estimate

INTERVALS = "Brackets hold 95% intervals by group."


class Table(NamedTuple):
    name: str
    caption: str
    headings: list[str]
    rows: list[list[str]]
    labels: int = 1  # the leading columns that hold names


def make_tables(study: Results, findings: Findings) -> list[Table]:
    """Without the columns that no model has, and the tables that are left with none."""
    tables = [_cohort(study, findings), *_by_model(study, findings), *_by_part(findings), _pairs(findings)]
    kept = []
    for table in tables:
        rows = [row for row in table.rows if set(row[table.labels :]) != {UNDEFINED}]
        places = [
            place
            for place in range(len(table.headings))
            if place < table.labels or any(row[place] != UNDEFINED for row in rows)
        ]
        if rows:
            caption = f"Synthetic data. {table.caption}" if findings.synthetic else table.caption
            headings, *rows = ([row[place] for place in places] for row in (table.headings, *rows))
            kept.append(Table(table.name, caption, headings, rows, table.labels))
    return kept


def _area(figure: Estimate | None) -> str:
    return with_interval(figure, decimal)


def _scores(metrics: Metrics | None) -> list[str]:
    if metrics is None:
        return [UNDEFINED] * 3
    return [with_interval(metrics.accuracy), _area(metrics.macro_f1), _area(metrics.macro_auroc)]


def _cohort(study: Results, findings: Findings) -> Table:
    def cell(count: Count | None) -> str:
        if count is None:
            return "too few to show"
        return f"{count.images:,} ({count.patients:,})" if count.patients else f"{count.images:,}"

    parts = findings.cohort.values()
    rows = [["All", *(cell(part.all) for part in parts)]]
    rows += [[name, *(cell(part.classes[name]) for part in parts)] for name in findings.classes]
    for column, values in findings.cohort["All"].subgroups.items():
        rows += [
            [f"{column}: {value}", *(cell(part.subgroups[column][value]) for part in parts)]
            for value in values
        ]
    caption = f"The {study.images} in each part of the data, with the number of known patients in brackets."
    return Table("cohort", caption, ["", *findings.cohort], rows)


def _by_model(study: Results, findings: Findings) -> Iterator[Table]:
    def table(
        name: str, caption: str, headings: list[str], cells: Callable[[ModelFindings], list[str]]
    ) -> Table:
        rows = [[model, *cells(found)] for model, found in findings.by_model.items()]
        return Table(name, f"{caption} {INTERVALS}", ["Model", *headings], rows)

    caption = (
        f"Scores on the {findings.test_images:,} test {study.images}, in the order of validation accuracy."
    )
    if len(study.seeds) > 1:
        caption += f" Each is the mean of {len(study.seeds)} seeds."
    if findings.test_leaked:
        caption += (
            f" Of those {study.images}, {findings.test_leaked:,} have a relative in training or validation."
        )
    if elsewhere := [name for name, model in findings.by_model.items() if model.made_elsewhere]:
        caption += f" Made elsewhere, on training data that was not checked: {', '.join(elsewhere)}."
    scores = ["Accuracy", "Macro F1", "Macro AUROC"]
    yield table(
        "results",
        caption,
        [*scores, "Accuracy by patient"],
        lambda model: [*_scores(model.test), with_interval(model.patient_accuracy)],
    )
    yield table(
        "uncorrected",
        "The same models on the test set as it was before any case was excluded or relabelled.",
        scores,
        lambda model: _scores(model.uncorrected),
    )
    yield table(
        "detection",
        "Tumour against none.",
        ["Sensitivity", "Specificity", "AUROC"],
        lambda model: [
            with_interval(model.test.sensitivity),
            with_interval(model.test.specificity),
            _area(model.test.detection_auroc),
        ],
    )
    yield table(
        "checks",
        "The erased AUROC is 0.5 if painting the tumour out makes no difference to a model. Pointing is "
        "how often a heat map's peak lies in the tumour. The control is the best of three that use no model.",
        ["Erased AUROC", "Pointing", "Pointing, control", "Dice"],
        lambda model: [_area(model.erasure.auroc if model.erasure else None), *_located(model)],
    )
    yield table(
        "external",
        "Scores on the external set, without retraining.",
        ["Accuracy", "Sensitivity", "Specificity", "Tumour against none, AUROC"],
        lambda model: _external(model.external_test),
    )


def _located(model: ModelFindings) -> list[str]:
    if not (maps := model.located):
        return [UNDEFINED] * 3
    control = max(
        (maps[name].pointing for name in ("bright", "fixed", "chance")), key=lambda one: one.value or 0
    )
    return [with_interval(maps["chosen"].pointing), with_interval(control), _area(maps["chosen"].dice)]


def _external(found: Metrics | None) -> list[str]:
    if found is None:
        return [UNDEFINED] * 4
    shares = found.accuracy, found.sensitivity, found.specificity
    return [*map(with_interval, shares), _area(found.detection_auroc)]


def _by_part(findings: Findings) -> Iterator[Table]:
    models = findings.by_model.items()
    yield Table(
        "folds",
        f"Scores in each fold. {INTERVALS}",
        ["Model", "Fold", "Accuracy", "Macro F1", "Macro AUROC"],
        [
            [name, str(fold), *_scores(own)]
            for name, model in models
            for fold, own in enumerate(model.by_fold)
        ],
        labels=2,
    )
    yield Table(
        "classes",
        f"Each class against the rest. {INTERVALS}",
        ["Model", "Class", "Recall", "F1", "AUROC"],
        [
            [name, label, with_interval(own.recall), _area(own.f1), _area(own.auroc)]
            for name, model in models
            for label, own in model.test.classes.items()
        ],
        labels=2,
    )
    yield Table(
        "subgroups",
        f"Subgroups with five or more tested patients. {INTERVALS}",
        ["Model", "Subgroup", "Images", "Accuracy", "Accuracy by patient"],
        [
            [
                name,
                f"{column}: {value}",
                whole(own.images),
                with_interval(own.accuracy),
                with_interval(own.patient_accuracy),
            ]
            for name, model in models
            for column, values in model.subgroups.items()
            for value, own in values.items()
        ],
        labels=2,
    )


def _pairs(findings: Findings) -> Table:
    return Table(
        "pairs",
        "The first model's lead in accuracy, in points. The p value is from a sign-flip test over groups, "
        "with Holm's correction. The 95% intervals are not corrected.",
        ["First", "Second", "Lead", "p"],
        [
            [pair.first, pair.second, with_interval(pair.difference, points), p_value(pair.sign_flip_p_holm)]
            for pair in findings.pairs
        ],
        labels=2,
    )
