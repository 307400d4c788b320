"""Every figure of a study, computed once. The metrics files, the charts and the report all quote these."""

from statistics import fmean

import numpy as np
import pandas as pd

from tumorbench.evaluation.calibration import brier
from tumorbench.evaluation.metrics import Figures, is_correct, measure, probabilities, share
from tumorbench.evaluation.paired import compare_pairs
from tumorbench.evaluation.repeats import average, spread
from tumorbench.report.study import Results, Study

SPREAD = ("accuracy", "macro_f1", "macro_auroc", "ece")


def find(study: Study) -> Figures:
    """The findings, with models in the order of their validation scores. The first is the chosen one."""
    images, classes = study.images, study.store.classes
    tested = images[images["tested"]]
    models = {name: _assess(study, results) for name, results in study.models.items()}
    order = sorted(models, key=lambda name: (-models[name]["val_accuracy"], models[name]["val_brier"]))
    correct = {name: np.stack([is_correct(s) for s in study.models[name].of("test")]) for name in order}
    return {
        "best_model": order[0],
        "synthetic": study.synthetic,
        "fingerprint": study.split["fingerprint"],
        "test_images": len(tested),
        "test_groups": tested["group"].nunique(),
        "test_leaked": int(tested["leaked"].sum()),
        "leaked_share": float(tested["leaked"].mean()),
        "patient_known_share": float(images["patient_known"].mean()),
        "classes": {name: _census(images[images["label"] == index]) for index, name in enumerate(classes)},
        "by_model": {name: models[name] for name in order},
        "pairs": compare_pairs(correct, tested["group"].sort_index().to_numpy()),
    }


def _census(images: pd.DataFrame) -> Figures:
    return {
        "images": len(images),
        "groups": images["group"].nunique(),
        "test_images": int(images["tested"].sum()),
        "test_leaked": int(images["leaked"].sum()),
        "patient_known_share": float(images["patient_known"].mean()) if len(images) else None,
    }


def _assess(study: Study, results: Results) -> Figures:
    def measured(tables: list[pd.DataFrame]) -> list[Figures]:
        return [measure(scores, study.store.classes, study.plan["healthy_class"]) for scores in tables]

    def where(column: str, value: bool) -> list[pd.DataFrame]:
        return [scores[study.images.loc[scores["row"], column].to_numpy() == value] for scores in test]

    test, val = results.of("test"), results.of("val")
    by_seed = measured(test)
    sources = {"matched": True, "unmatched": False} if study.split["has_reference"] else {}
    # Every fold's model scores the whole external set, so there the folds are repeats too.
    external = [fold for scores in results.of("external") for _, fold in scores.groupby("fold")]
    return {
        **_identity(results),
        "val_accuracy": fmean(is_correct(scores).mean() for scores in val),
        "val_brier": fmean(brier(probabilities(scores), scores["label"].to_numpy()) for scores in val),
        "temperature": fmean(run["temperature"] for run in results.runs),
        "test": average(by_seed),
        "sd": {key: spread(by_seed, key) for key in SPREAD},
        "accuracy_by_seed": [figures["accuracy"] for figures in by_seed],
        "leaked": _accuracy(where("leaked", True)),
        "clean": _accuracy(where("leaked", False)),
        "by_source": {name: average(measured(where("matched", value))) for name, value in sources.items()},
        "external_test": average(measured(external)) if external else {},
        "explanation": results.explanation,
    }


def _accuracy(tables: list[pd.DataFrame]) -> Figures:
    return average([share("accuracy", is_correct(scores), scores["group"].to_numpy()) for scores in tables])


def _identity(results: Results) -> Figures:
    """What exactly was trained, so that a cut-down model never reads as the published one."""
    run = results.runs[0]["run"]
    arch = run["arch"]
    if arch["weights"]:  # its path is private, and its checksum says more
        weights = f"local file, sha256 {(run['weights_sha256'] or 'unknown')[:12]}"
    else:
        weights = arch["tag"] if arch["pretrained"] else "none (from scratch)"
    changes = ({"depth": arch["depth"]} if arch["depth"] else {}) | arch["options"]
    return {
        "architecture": (arch["tag"] or arch["family"]).partition(".")[0] + " (altered)" * bool(changes),
        "changes": ", ".join(f"{name}={value}" for name, value in sorted(changes.items())) or None,
        "weights": weights,
        "depth": results.profile["blocks"] or arch["depth"],
        "input_size": arch["size"],
        "parameters": results.profile["parameters"],
        "gflops": results.profile["gflops"],
        "used_masks": any(fitted["used_masks"] for fitted in results.runs),
        "brightness": max(fitted["run"]["arch"]["brightness"] for fitted in results.runs),
    }
