"""From a job to a checkpoint: fit the model, then calibrate it and choose its heat map on validation."""

from pathlib import Path

import numpy as np
import torch

from tumorbench.arrays import sample
from tumorbench.maps.choice import choose_map
from tumorbench.maps.explainer import Explainer
from tumorbench.models.card import Card, TrainingLog, ValidationScores
from tumorbench.models.checkpoint import TRAINING_LOG, Checkpoint
from tumorbench.models.inference import infer
from tumorbench.models.referral import FeatureDistribution
from tumorbench.store.store import Store
from tumorbench.training.calibration import fit_thresholds
from tumorbench.training.job import Job, Sets
from tumorbench.training.loop import fit

FEATURE_SAMPLE = 1024  # training images


def train(job: Job, store: Store, device: torch.device, progress: Path, result: Path) -> None:
    train_rows, val_rows, groups = job.sets
    fitted = fit(job.run, store, job.sets, job.seed, device, progress / "fit.pt")
    validation = infer(fitted.model, store.images, val_rows)
    model, val_features, refit_history = fitted.model, validation.features, []
    if epochs := model.settings.refit_epochs:
        both = Sets(np.union1d(train_rows, val_rows), val_rows[:0], groups)
        refitted = fit(job.run.changed(epochs=epochs), store, both, job.seed, device, progress / "refit.pt")
        model, refit_history = refitted.model, refitted.history
        val_features = infer(model, store.images, val_rows, tta="none").features
    features = FeatureDistribution.fit(
        infer(model, store.images, sample(train_rows, FEATURE_SAMPLE), tta="none").features
    )
    logits = validation.log_probabilities
    explainer = Explainer(model, store, train_rows, job.run.healthy_index(store.classes))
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
    )
    Checkpoint(model, card, features).save(result)
    scores = ValidationScores(rows=val_rows.tolist(), log_probabilities=logits.tolist())
    TrainingLog(history=fitted.history, refit=refit_history, validation=scores).save(result / TRAINING_LOG)
