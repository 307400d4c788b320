"""The classification figures of a trained model, from its scores. docs/statistics.md defines them."""

from typing import Any

import numpy as np

from tumorbench.arrays import Floats, Mask
from tumorbench.evaluation.calibration import brier, calibration_error
from tumorbench.evaluation.erasure import Erasure, tumour_chances
from tumorbench.evaluation.external import External
from tumorbench.evaluation.scores import Scores
from tumorbench.models.run import Run
from tumorbench.splitting.split import Split
from tumorbench.statistics.figures import Estimate, Figures, Share
from tumorbench.statistics.influence import auroc_pseudo_values, f1_pseudo_values
from tumorbench.statistics.ranking import auroc

Figure = float | None  # None where it is undefined
NEED_PROBABILITIES = ("weighted_auroc", "micro_auroc", "ece", "brier")
NEED_VALIDATION = (
    "ece_calibrated",
    "brier_calibrated",
    "unfamiliar_share",
    "close_call_share",
    "referred_share",
    "accuracy_unreferred",
)


class ClassMetrics(Figures):
    images: int
    precision: Figure
    recall: Share
    f1: Estimate
    auroc: Estimate


class Metrics(Figures):
    """On one set of images. The averages cover `averaged_classes`."""

    images: int
    groups: int
    accuracy: Share
    macro_precision: Figure
    weighted_precision: Figure
    macro_recall: Figure
    weighted_recall: Figure
    macro_f1: Estimate
    weighted_f1: Figure
    macro_auroc: Estimate
    weighted_auroc: Figure
    micro_auroc: Figure
    ece: Figure
    ece_calibrated: Figure
    brier: Figure
    brier_calibrated: Figure
    sensitivity: Share  # a tumour of the wrong type still counts as found
    specificity: Share
    detection_auroc: Estimate  # tumour against none
    missed_tumours: int | Figure
    unfamiliar_share: Figure
    close_call_share: Figure
    referred_share: Figure
    accuracy_unreferred: Figure
    evidence_magnitude: Figure
    evidence_outside: Figure
    averaged_classes: list[str]
    classes: dict[str, ClassMetrics]


class Accuracy(Figures):
    accuracy: Share


class Assessment(Figures):
    """One seed's metrics, with its folds pooled."""

    val_accuracy: Figure  # None for predictions made elsewhere
    val_brier: Figure
    test: Metrics
    by_fold: list[Metrics]  # empty for a single split
    leaked: Accuracy
    clean: Accuracy
    by_source: dict[str, Metrics]  # matched and unmatched, if there is a reference
    external: list[Metrics]  # each fold's model scores the whole external set
    external_by_patient: list[Metrics]
    erasure: Erasure | None
    slices: Metrics | None = None  # of the test scans, where masks give each slice's class
    uncorrected: Metrics | None = None  # on the test images and labels as they were before any correction


def assess(scores: Scores, split: Split, classes: list[str], external: External | None = None) -> Assessment:
    healthy = scores.runs[0].run.healthy_index(classes)
    val, test = scores.of("val"), scores.of("test")
    leaked, matched = split.leaked[test.rows], split.matched[test.rows]
    sources = {"matched": matched, "unmatched": ~matched} if split.summary.has_reference else {}
    folds = scores.of("external").by_fold()
    by_patient = [fold.by_patient(external.patients) for fold in folds] if external else []
    drawn = scores.as_drawn(split.drawn.labels)
    is_whole = len(drawn) == split.drawn.tested.sum()  # a table made elsewhere may lack the excluded images
    return Assessment(
        val_accuracy=_ratio(val.correct.sum(), len(val)),
        val_brier=brier(val.predictions.probabilities, val.labels) if len(val) else None,
        test=measure(test, classes, healthy),
        by_fold=[measure(fold, classes, healthy) for fold in test.by_fold() if split.summary.folds > 1],
        leaked=Accuracy(accuracy=Share.of(test.correct[leaked], test.groups[leaked])),
        clean=Accuracy(accuracy=Share.of(test.correct[~leaked], test.groups[~leaked])),
        by_source={name: measure(test.where(part), classes, healthy) for name, part in sources.items()},
        external=[measure(fold, classes, healthy) for fold in folds],
        external_by_patient=[measure(fold, classes, healthy) for fold in by_patient if len(fold)],
        erasure=Erasure.of(scores, healthy),
        slices=measure(scores.of("slice"), classes, healthy) if len(scores.of("slice")) else None,
        uncorrected=measure(drawn, classes, healthy) if split.uncorrected and is_whole else None,
    )


def measure(scores: Scores, classes: list[str], healthy: int | None) -> Metrics:
    labels, groups, correct, found = scores.labels, scores.groups, scores.correct, scores.predictions
    by_class = _by_class(scores, classes)
    clear, called_clear = labels == healthy, scores.predicted == healthy
    tumour = ~clear & (healthy is not None)
    referred = found.unfamiliar | found.close_call
    magnitude, outside, positive = found.evidence.sum(0)
    metrics = Metrics(
        images=len(scores),
        groups=len(np.unique(groups)),
        accuracy=Share.of(correct, groups),
        **_averages(by_class) | _macro_estimates(scores),
        micro_auroc=_auroc(np.eye(len(classes), dtype=bool)[labels].ravel(), found.probabilities.ravel()),
        ece=calibration_error(found.probabilities, labels) if len(scores) else None,
        ece_calibrated=calibration_error(found.calibrated, labels) if len(scores) else None,
        brier=brier(found.probabilities, labels) if len(scores) else None,
        brier_calibrated=brier(found.calibrated, labels) if len(scores) else None,
        sensitivity=Share.of(~called_clear[tumour], groups[tumour]),
        specificity=Share.of(called_clear[clear], groups[clear]),
        detection_auroc=Estimate.of_auroc(tumour, tumour_chances(scores, healthy), groups),
        missed_tumours=None if healthy is None else int(called_clear[tumour].sum()),
        unfamiliar_share=_ratio(found.unfamiliar.sum(), len(scores)),
        close_call_share=_ratio(found.close_call.sum(), len(scores)),
        referred_share=_ratio(referred.sum(), len(scores)),
        accuracy_unreferred=_ratio(correct[~referred].sum(), (~referred).sum()),
        evidence_magnitude=_ratio(magnitude, len(found.evidence)),
        evidence_outside=_ratio(outside, positive),
        averaged_classes=[name for name, figures in by_class.items() if figures.images],
        classes=by_class,
    )
    return _as_far_as_known(metrics, scores.runs[0].run) if scores.runs else metrics


def _as_far_as_known(metrics: Metrics, run: Run) -> Metrics:
    """Predictions made elsewhere are neither scaled nor referred, and may come without probabilities."""
    unknown: dict[str, Any] = dict.fromkeys(NEED_VALIDATION if run.is_outside else ())
    if not run.gives_probabilities:
        classes = {
            name: own.model_copy(update={"auroc": Estimate()}) for name, own in metrics.classes.items()
        }
        unknown |= dict.fromkeys(NEED_PROBABILITIES) | {"classes": classes}
        unknown |= dict.fromkeys(("macro_auroc", "detection_auroc"), Estimate())
    return metrics.model_copy(update=unknown)


def _ratio(part: float, whole: float) -> Figure:
    return float(part / whole) if whole else None


def _auroc(positive: Mask, score: Floats) -> Figure:
    return auroc(score[positive], score[~positive]) if positive.any() and not positive.all() else None


def _by_class(scores: Scores, classes: list[str]) -> dict[str, ClassMetrics]:
    labels, predicted = scores.labels, scores.predicted
    figures = {}
    for index, name in enumerate(classes):
        members, called = labels == index, predicted == index
        involved = members | called
        figures[name] = ClassMetrics(
            images=members.sum(),
            precision=(_ratio((members & called).sum(), called.sum()) or 0) if members.any() else None,
            recall=Share.of(predicted[members] == index, scores.groups[members]),
            f1=Estimate.of_mean(
                f1_pseudo_values(members[involved], called[involved]), scores.groups[involved]
            )
            if members.any()
            else Estimate(),
            auroc=Estimate.of_auroc(members, scores.predictions.probabilities[:, index], scores.groups),
        )
    return figures


def _macro_estimates(scores: Scores) -> dict[str, Any]:
    labels, chances, present = scores.labels, scores.predictions.probabilities, np.unique(scores.labels)
    by_class = {
        "macro_f1": [f1_pseudo_values(labels == index, scores.predicted == index) for index in present],
        "macro_auroc": [
            auroc_pseudo_values(labels == index, chances[:, index]) for index in present if len(present) > 1
        ],
    }
    return {
        name: Estimate.of_mean(np.mean(values, axis=0), scores.groups) if values else Estimate()
        for name, values in by_class.items()
    }


def _averages(by_class: dict[str, ClassMetrics]) -> dict[str, Any]:
    averages, rows = {}, [figures.model_dump() for figures in by_class.values()]
    for name in ("precision", "recall", "f1", "auroc"):
        defined = [row for row in rows if row[name] is not None]
        values, images = (np.array([row[key] for row in defined]) for key in (name, "images"))
        averages[f"macro_{name}"] = _ratio(values.sum(), len(values))
        averages[f"weighted_{name}"] = _ratio(values @ images, images.sum())
    return averages
