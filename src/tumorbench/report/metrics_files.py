"""The files under `metrics/`: a few figures for DVC to compare, and two files with the rest."""

from pathlib import Path
from typing import Any

from tumorbench.files import emptied, write_json
from tumorbench.records import Record
from tumorbench.report.findings import Findings, ModelFindings
from tumorbench.statistics.figures import Estimate

DECIMALS = 4
SUMMARY = ("accuracy", "accuracy_low", "accuracy_high", "erased_auroc", "leaked_share", "synthetic")
COMPARED = {  # a folder under metrics/each, and the figure in it
    "accuracy": "accuracy",
    "val_accuracy": "val_accuracy",
    "patient_accuracy": "patient_accuracy",
    "macro_f1": "macro_f1",
    "erased_auroc": "erased_auroc",
    "pointing": "pointing",
    "external_auroc": "external_detection_auroc",
}
ACCURACY = ("accuracy", "accuracy_low", "accuracy_high", "accuracy_wilson_low", "accuracy_wilson_high")
HEADLINE = (
    "macro_f1",
    "macro_auroc",
    "ece",
    "sensitivity",
    "specificity",
    "referred_share",
    "accuracy_unreferred",
)
FURTHER = ("macro_precision", "macro_recall", "brier", "evidence_magnitude", "evidence_outside")
IDENTITY = ("architecture", "weights", "depth", "input_size", "parameters", "gflops")
BY_CLASS = ("precision", "recall", "f1", "auroc")


def write_metrics(findings: Findings, folder: Path) -> None:
    by_model = {
        name: {
            **_headline(findings, model),
            **_pick(model.test, FURTHER),
            **_pick(model, IDENTITY),
            "synthetic": findings.synthetic,
            "classes": {label: _pick(figures, BY_CLASS) for label, figures in model.test.classes.items()},
        }
        for name, model in sorted(findings.by_model.items())
    }
    best = findings.best_model
    summary = {"best_model": best} | {key: by_model[best][key] for key in SUMMARY}
    for name, content in (("summary", summary), ("models", by_model), ("details", findings.model_dump())):
        write_json(folder / f"{name}.json", rounded(content))
    # DVC gives a file that holds one number a line of `metrics show` and `diff`, and no column of `exp show`.
    emptied(folder / "each")
    for title, key in COMPARED.items():
        for name, figures in by_model.items():
            if figures[key] is not None:
                # DVC takes a bare zero for an empty file, but reads it from text.
                write_json(folder / "each" / title / f"{name}.json", rounded(figures[key]) or "0.0")


def rounded(content: Any) -> Any:
    """Four decimals, or two significant digits for what would round to nearly nothing."""
    if isinstance(content, dict):
        return {key: rounded(value) for key, value in content.items()}
    if isinstance(content, list):
        return [rounded(value) for value in content]
    if isinstance(content, float):
        return (round(content, DECIMALS) if abs(content) >= 1e-3 else float(f"{content:.2g}")) + 0.0
    return content


def _pick(figures: Record, keys: tuple[str, ...]) -> dict[str, Any]:
    flat = figures.model_dump()
    return {key: flat[key] for key in keys}


def _ends(name: str, estimate: Estimate) -> dict[str, float | None]:
    return {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}


def _headline(findings: Findings, model: ModelFindings) -> dict[str, Any]:
    located, external = model.located.get("chosen"), model.external_test
    parts = {name: model.by_source.get(name) for name in ("matched", "unmatched")} | {"external": external}
    return {
        **_pick(model.test, ACCURACY),
        **_pick(model, ("patient_accuracy", "patient_accuracy_low", "patient_accuracy_high")),
        "patients": findings.patients,
        "accuracy_uncorrected": model.uncorrected.accuracy.value if model.uncorrected else None,
        "accuracy_sd": model.sd["accuracy"],
        "leaked_share": findings.leaked_share,
        "accuracy_leaked": model.leaked.accuracy.value,
        "accuracy_clean": model.clean.accuracy.value,
        **{f"accuracy_{name}": part.accuracy.value if part else None for name, part in parts.items()},
        **_ends("erased_auroc", model.erasure.auroc if model.erasure else Estimate()),
        **_ends("external_detection_auroc", external.detection_auroc if external else Estimate()),
        "val_accuracy": model.val_accuracy,
        **_pick(model.test, HEADLINE),
        "pointing": located.pointing.value if located else None,
        "dice": located.dice.value if located else None,
        "used_masks": model.used_masks,
    }
