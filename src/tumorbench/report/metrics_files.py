"""The files under `metrics/`: two short ones for DVC to compare, and one with every figure."""

from pathlib import Path
from typing import Any

from tumorbench.evaluation.metrics import Figures
from tumorbench.files import write_json

DECIMALS = 4
STUDY = ("synthetic", "fingerprint", "test_images", "patient_known_share")
ACCURACY = ("accuracy", "accuracy_low", "accuracy_high", "accuracy_wilson_low", "accuracy_wilson_high")
HEADLINE = ("macro_f1", "macro_auroc", "ece", "sensitivity", "specificity")
REFERRAL = ("referred_share", "accuracy_unreferred")
FURTHER = ("macro_precision", "macro_recall", "brier", "evidence_magnitude", "evidence_outside")
IDENTITY = ("architecture", "weights", "depth", "input_size", "parameters", "gflops")
BY_CLASS = ("precision", "recall", "f1", "auroc")


def write_metrics(findings: Figures, folder: Path) -> None:
    best, models = findings["best_model"], findings["by_model"]
    summary = {"best_model": best, **_headline(findings, models[best]), **_pick(findings, STUDY)}
    by_model = {
        name: {
            **_headline(findings, model),
            **_pick(model["test"], FURTHER),
            **_pick(model, IDENTITY),
            "synthetic": findings["synthetic"],
            "classes": {
                label: _pick(figures, BY_CLASS) for label, figures in model["test"]["classes"].items()
            },
        }
        for name, model in sorted(models.items())
    }
    for name, content in (("summary", summary), ("models", by_model), ("details", findings)):
        write_json(folder / f"{name}.json", rounded(content))


def rounded(content: Any) -> Any:
    """Four decimals, or two significant digits for what would round to nearly nothing."""
    if isinstance(content, dict):
        return {key: rounded(value) for key, value in content.items()}
    if isinstance(content, list):
        return [rounded(value) for value in content]
    if isinstance(content, float):
        return (round(content, DECIMALS) if abs(content) >= 1e-3 else float(f"{content:.2g}")) + 0.0
    return content


def _pick(figures: Figures, keys: tuple[str, ...]) -> Figures:
    return {key: figures[key] for key in keys}


def _headline(findings: Figures, model: Figures) -> Figures:
    located = model["explanation"].get("localisation", {}).get("chosen", {}).get("all", {})
    return {
        **_pick(model["test"], ACCURACY),
        "accuracy_sd": model["sd"]["accuracy"],
        "leaked_share": findings["leaked_share"],
        "accuracy_leaked": model["leaked"]["accuracy"],
        "accuracy_clean": model["clean"]["accuracy"],
        "accuracy_matched": model["by_source"].get("matched", {}).get("accuracy"),
        "accuracy_unmatched": model["by_source"].get("unmatched", {}).get("accuracy"),
        "accuracy_external": model["external_test"].get("accuracy"),
        "val_accuracy": model["val_accuracy"],
        **_pick(model["test"], HEADLINE + REFERRAL),
        "pointing": located.get("pointing"),
        "dice": located.get("dice"),
        "used_masks": model["used_masks"],
    }
