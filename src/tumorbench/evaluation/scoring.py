"""Score each held-out image once."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from tumorbench.evaluation.external import External
from tumorbench.evaluation.scores import FittedRun, Scores
from tumorbench.models.card import TrainingLog
from tumorbench.models.checkpoint import TRAINING_LOG, Checkpoint
from tumorbench.splitting.split import Split
from tumorbench.store.store import Store


def score(
    folds: Iterable[tuple[Path, Checkpoint]], store: Store, split: Split, external: External | None
) -> Scores:
    parts, runs = [], []
    for folder, checkpoint in folds:
        card, log = checkpoint.card, TrainingLog.load(folder / TRAINING_LOG)
        # Training saved the validation scores, which under a final fit come from the run before it.
        rows, found = (
            np.array(log.validation.rows),
            card.thresholds.apply(np.array(log.validation.log_probabilities)),
        )
        parts.append(Scores.of_images(found, card.fold, "val", rows, split.groups, store.labels))
        rows = split.rows(card.fold, "test")
        found = checkpoint.predict(store.images, rows)
        parts.append(Scores.of_images(found, card.fold, "test", rows, split.groups, store.labels))
        if external and external.store:
            rows = np.arange(len(external.groups))
            found = checkpoint.predict(external.store.images, rows)
            parts.append(
                Scores.of_images(found, card.fold, "external", rows, external.groups, external.store.labels)
            )
        kept = card.model_dump(include={"run", "used_masks", "best_epoch"})
        runs.append(FittedRun(**kept, temperature=card.thresholds.temperature, history=log.history))
    return Scores.joined(parts, runs)
