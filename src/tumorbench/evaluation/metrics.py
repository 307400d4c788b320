"""Every figure for one model on one set of images, from its saved scores."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.metrics import precision_recall_fscore_support, roc_auc_score

from tumorbench.evaluation.calibration import brier, calibration_error
from tumorbench.evaluation.intervals import Floats, cluster_interval, wilson

Figures = dict[str, Any]
AVERAGED = ("precision", "recall", "f1", "auroc")


def probabilities(scores: pd.DataFrame, calibrated: bool = False) -> Floats:
    """Images x classes, as the model gave them or after temperature scaling."""
    prefix = "q_" if calibrated else "p_"
    count = sum(name.startswith(prefix) for name in scores.columns)
    return scores[[f"{prefix}{index}" for index in range(count)]].to_numpy(np.float64)


def is_correct(scores: pd.DataFrame) -> NDArray[np.bool_]:
    return probabilities(scores).argmax(1) == scores["label"].to_numpy()


def share(name: str, hits: NDArray[np.bool_], groups: NDArray[np.int64]) -> Figures:
    """A share with its interval by groups and Wilson's. All are None when there is no image."""
    keys = [name + suffix for suffix in ("", "_low", "_high", "_wilson_low", "_wilson_high")]
    if not len(hits):
        return dict.fromkeys(keys)
    values = (float(hits.mean()), *cluster_interval(hits, groups), *wilson(int(hits.sum()), len(hits)))
    return dict(zip(keys, values, strict=True))


def measure(scores: pd.DataFrame, classes: list[str], healthy_class: str) -> Figures:
    """Measure the rows of one role. An undefined figure is None, and averages cover `averaged_classes`."""
    labels, groups = scores["label"].to_numpy(np.int64), scores["group"].to_numpy()
    raw, scaled = probabilities(scores), probabilities(scores, calibrated=True)
    predicted, correct = raw.argmax(1), is_correct(scores)
    by_class = _by_class(raw, labels, groups, classes)
    healthy = classes.index(healthy_class) if healthy_class in classes else None
    return {
        "images": len(scores),
        "groups": len(np.unique(groups)),
        **share("accuracy", correct, groups),
        **_averages(by_class),
        "micro_auroc": _auroc(np.eye(len(classes), dtype=bool)[labels].ravel(), raw.ravel()),
        **{
            name + suffix: figure(values, labels) if len(labels) else None
            for name, figure in (("ece", calibration_error), ("brier", brier))
            for suffix, values in (("", raw), ("_calibrated", scaled))
        },
        **_detection(predicted, labels, groups, healthy),
        **_referral(scores, correct),
        **_evidence(scores),
        "averaged_classes": [name for name, figures in by_class.items() if figures["images"]],
        "classes": by_class,
    }


def ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def _auroc(positive: NDArray[np.bool_], score: Floats) -> float | None:
    return float(roc_auc_score(positive, score)) if positive.any() and not positive.all() else None


def _by_class(
    raw: Floats, labels: NDArray[np.int64], groups: NDArray[np.int64], classes: list[str]
) -> dict[str, Figures]:
    predicted = raw.argmax(1)
    if len(labels):
        precision, _, f1, _ = precision_recall_fscore_support(
            labels, predicted, labels=range(len(classes)), zero_division=0
        )
    figures = {}
    for index, name in enumerate(classes):
        members = labels == index
        figures[name] = {
            "images": int(members.sum()),
            "precision": float(precision[index]) if members.any() else None,
            **share("recall", predicted[members] == index, groups[members]),
            "f1": float(f1[index]) if members.any() else None,
            "auroc": _auroc(members, raw[:, index]),
        }
    return figures


def _averages(by_class: dict[str, Figures]) -> Figures:
    averages = {}
    for name in AVERAGED:
        defined = [figures for figures in by_class.values() if figures[name] is not None]
        values, images = (np.array([figures[key] for figures in defined]) for key in (name, "images"))
        averages[f"macro_{name}"] = ratio(values.sum(), len(values))
        averages[f"weighted_{name}"] = ratio(float(values @ images), images.sum())
    return averages


def _detection(
    predicted: NDArray[np.int64], labels: NDArray[np.int64], groups: NDArray[np.int64], healthy: int | None
) -> Figures:
    """Tumour against none: a tumour of the wrong type still counts as found."""
    clear = labels == healthy
    tumour = ~clear & (healthy is not None)
    return {
        **share("sensitivity", predicted[tumour] != healthy, groups[tumour]),
        **share("specificity", predicted[clear] == healthy, groups[clear]),
        "missed_tumours": None if healthy is None else int((predicted[tumour] == healthy).sum()),
    }


def _referral(scores: pd.DataFrame, correct: NDArray[np.bool_]) -> Figures:
    unfamiliar, close = (scores[name].to_numpy(bool) for name in ("unfamiliar", "close_call"))
    referred = unfamiliar | close
    return {
        "unfamiliar_share": ratio(unfamiliar.sum(), len(scores)),
        "close_call_share": ratio(close.sum(), len(scores)),
        "referred_share": ratio(referred.sum(), len(scores)),
        "accuracy_unreferred": ratio(correct[~referred].sum(), (~referred).sum()),
    }


def _evidence(scores: pd.DataFrame) -> Figures:
    sums = scores.reindex(columns=["evidence_magnitude", "evidence_outside", "evidence_positive"]).dropna()
    magnitude, outside, positive = sums.sum()
    return {"evidence_magnitude": ratio(magnitude, len(sums)), "evidence_outside": ratio(outside, positive)}
