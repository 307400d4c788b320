"""Score each held-out image once."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from tumorbench.arrays import Rows, sample
from tumorbench.evaluation.external import External
from tumorbench.evaluation.scores import FittedRun, Role, Scores
from tumorbench.models.card import TrainingLog
from tumorbench.models.checkpoint import TRAINING_LOG, Checkpoint
from tumorbench.splitting.split import Split
from tumorbench.store.painting import erasable, painted_pairs
from tumorbench.store.store import Store
from tumorbench.threads import in_threads
from tumorbench.training.examples import NO_CLASS, list_examples

MOST_ERASED = 400  # test images in the shortcut check, over all folds


def score(
    folds: dict[Path, Checkpoint], store: Store, split: Split, external: External | None, at_once: int = 1
) -> Scores:
    healthy = next(iter(folds.values())).card.healthy
    erased = sample(erasable(store, np.flatnonzero(split.tested), healthy), MOST_ERASED)

    def score_fold(folder: Path) -> Scores:
        checkpoint, log = folds[folder], TrainingLog.load(folder / TRAINING_LOG)
        card, test = checkpoint.card, split.rows(checkpoint.card.fold, "test")
        # Training saved the validation scores, which under a final fit come from the run before it.
        rows = np.array(log.validation.rows)
        found = card.thresholds.apply(np.array(log.validation.log_probabilities))
        parts = [
            Scores.of_images(
                found, card.fold, "val", rows, split.groups, store.labels[rows], store.shown[rows]
            ),
        ]
        for role, rows in split.held_out(card.fold).items():
            parts += _held_out(checkpoint, role, store, rows, split.groups)
        parts += _painted(checkpoint, store, np.intersect1d(erased, test), split.groups)
        if external and external.store:
            rows = np.arange(len(external.groups))
            parts += _held_out(checkpoint, "external", external.store, rows, external.groups)
        return Scores.joined(parts, [FittedRun.of(card, log.history)])

    scored = in_threads(score_fold, folds, at_once)
    return Scores.joined(scored, [fold.runs[0] for fold in scored])


def _held_out(checkpoint: Checkpoint, role: Role, store: Store, rows: Rows, groups: Rows) -> Iterator[Scores]:
    card, (images, deciding, slices) = checkpoint.card, checkpoint.answer(store, rows)
    yield Scores.of_images(images, card.fold, role, rows, groups, store.labels[rows], deciding)
    if role == "test":
        known = list_examples(store, rows, card.healthy)
        chosen = store.is_scan[known.rows] & (known.lengths == 1) & (known.labels != NO_CLASS)
        if len(numbers := known.starts[chosen]):
            found = slices[store.slices(rows).searchsorted(numbers)]
            yield Scores.of_images(
                found, card.fold, "slice", known.rows[chosen], groups, known.labels[chosen], numbers
            )


def _painted(checkpoint: Checkpoint, store: Store, rows: Rows, groups: Rows) -> Iterator[Scores]:
    if not len(rows):
        return
    squares, fold = painted_pairs(store, rows), checkpoint.card.fold
    roles: tuple[Role, ...] = ("erased", "control")
    for first, role in enumerate(roles):
        found = checkpoint.predict(squares, np.arange(first, len(squares), 2))
        yield Scores.of_images(found, fold, role, rows, groups, store.labels[rows], store.shown[rows])
