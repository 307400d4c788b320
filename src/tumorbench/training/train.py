"""From a job to a checkpoint: fit the model, then calibrate it and choose its heat map on validation."""

from pathlib import Path

import numpy as np
import torch

from tumorbench.arrays import Rows, sample
from tumorbench.maps.choice import choose_map
from tumorbench.maps.explainer import Explainer
from tumorbench.models.base import Classifier
from tumorbench.models.card import Card, TrainingLog, ValidationScores
from tumorbench.models.checkpoint import TRAINING_LOG, Checkpoint
from tumorbench.models.inference import infer
from tumorbench.models.pooling import by_image, deciding_slices
from tumorbench.models.referral import FeatureDistribution
from tumorbench.statistics.ranking import auroc
from tumorbench.store.painting import erasable, painted_pairs
from tumorbench.store.store import Store
from tumorbench.training.calibration import fit_scan_rule, fit_thresholds
from tumorbench.training.job import Job, Sets
from tumorbench.training.loop import fit

FEATURE_SAMPLE = 1024  # training images or slices
FEWEST_ERASED, MOST_ERASED = 5, 128  # validation images in the shortcut check


def train(job: Job, store: Store, device: torch.device, progress: Path, result: Path) -> None:
    train_rows, val_rows, groups = job.sets
    healthy, val_slices = job.run.healthy_index(store.classes), store.slices(val_rows)
    fitted = fit(job.run, store, job.sets, job.seed, device, progress / "fit.pt", title=job.title)
    validation = infer(fitted.model, store.images, val_slices)
    model, val_features, refit_history = fitted.model, validation.features, []
    if epochs := model.settings.refit_epochs:
        both = Sets(np.union1d(train_rows, val_rows), val_rows[:0], groups)
        final = job.run.changed(epochs=epochs)
        refitted = fit(final, store, both, job.seed, device, progress / "refit.pt", title=job.title)
        model, refit_history = refitted.model, refitted.history
        val_features = infer(model, store.images, val_slices, tta="none").features

    features = FeatureDistribution.fit(
        infer(model, store.images, sample(store.slices(train_rows), FEATURE_SAMPLE), tta="none").features
    )
    by_slice = validation.log_probabilities
    pooled, scans = by_image(by_slice, store, val_rows, healthy), store.is_scan[val_rows]
    rule = fit_scan_rule(pooled[scans], store.labels[val_rows][scans], healthy)
    logits = by_image(by_slice, store, val_rows, healthy, rule.offset if rule else 0)
    deciding, unmasked = deciding_slices(by_slice, store, val_rows, healthy), ~store.has_mask[val_rows]
    explainer = Explainer(model, store.showing(val_rows[unmasked], deciding[unmasked]), train_rows, healthy)
    card = Card(
        classes=store.classes,
        framing=store.framing,
        run=job.run.without({"weights"}),  # a path on this machine; the checksum names the file
        seed=job.seed,
        fold=job.fold,
        best_epoch=fitted.best_epoch,
        used_masks=fitted.used_masks,
        thresholds=fit_thresholds(logits, store.labels[val_rows], features.distance(val_features)),
        data=store.about,
        heat_map=choose_map(explainer, val_rows, groups),
        scan_rule=rule,
        erased_auroc=_erased_auroc(fitted.model, store, val_rows, healthy),
    )
    Checkpoint(model, card, features).save(result)
    scores = ValidationScores(rows=val_rows.tolist(), log_probabilities=logits.tolist())
    TrainingLog(history=fitted.history, refit=refit_history, validation=scores).save(result / TRAINING_LOG)


def _erased_auroc(model: Classifier, store: Store, rows: Rows, healthy: int | None) -> float | None:
    if healthy is None or len(rows := erasable(store, rows, healthy)) < FEWEST_ERASED:
        return None
    squares = painted_pairs(store, sample(rows, MOST_ERASED))
    scores = infer(model, squares, np.arange(len(squares))).log_probabilities[:, healthy]
    return auroc(scores[::2], scores[1::2])
