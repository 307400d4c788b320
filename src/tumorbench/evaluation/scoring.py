"""Score each held-out image once."""

from collections.abc import Iterable, Iterator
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
from tumorbench.training.examples import NO_CLASS, list_examples

MOST_ERASED = 400  # test images in the shortcut check, over all folds


def score(
    folds: Iterable[tuple[Path, Checkpoint]], store: Store, split: Split, external: External | None
) -> Scores:
    parts, runs = [], []
    for folder, checkpoint in folds:
        card, log = checkpoint.card, TrainingLog.load(folder / TRAINING_LOG)
        # Training saved the validation scores, which under a final fit come from the run before it.
        rows = np.array(log.validation.rows)
        found = card.thresholds.apply(np.array(log.validation.log_probabilities))
        parts.append(
            Scores.of_images(
                found, card.fold, "val", rows, split.groups, store.labels[rows], store.shown[rows]
            )
        )
        parts += _held_out(checkpoint, "test", store, split.rows(card.fold, "test"), split.groups)
        parts += _painted(checkpoint, store, split)
        if external and external.store:
            rows = np.arange(len(external.groups))
            parts += _held_out(checkpoint, "external", external.store, rows, external.groups)
        kept = card.model_dump(include={"run", "used_masks", "best_epoch"})
        runs.append(FittedRun(**kept, temperature=card.thresholds.temperature, history=log.history))
    return Scores.joined(parts, runs)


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


def _painted(checkpoint: Checkpoint, store: Store, split: Split) -> Iterator[Scores]:
    card = checkpoint.card
    chosen = sample(erasable(store, np.flatnonzero(split.tested), card.healthy), MOST_ERASED)
    if len(rows := np.intersect1d(chosen, split.rows(card.fold, "test"))):
        squares = painted_pairs(store, rows)
        roles: tuple[Role, ...] = ("erased", "control")
        for first, role in enumerate(roles):
            found = checkpoint.predict(squares, np.arange(first, len(squares), 2))
            yield Scores.of_images(
                found, card.fold, role, rows, split.groups, store.labels[rows], store.shown[rows]
            )
