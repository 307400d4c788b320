"""A training run or a search, on one fold. It is never told which images are for testing."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import torch

from tumorbench.arrays import Rows
from tumorbench.files import digest
from tumorbench.models.run import Run
from tumorbench.store.store import Store
from tumorbench.training.settings import Tuning


class Sets(NamedTuple):
    train: Rows
    val: Rows
    groups: Rows  # of every row of the store


@dataclass(frozen=True)
class Job:
    run: Run
    seed: int
    fold: int
    sets: Sets
    tuning: Tuning | None = None
    code: str = ""  # the fingerprint of the code and libraries that do the work
    folds: int = 1  # of the study

    @property
    def title(self) -> str:
        return self.run.model if self.folds == 1 else f"{self.run.model} fold {self.fold}"

    def key(self, store: Store) -> str:
        """A name that changes with anything that changes the result."""
        settings = self.run.without({"weights"}), self.seed, self.fold, self.tuning, self.code
        data = (
            store.digest,
            store.corrections,
            store.about,
            store.framing,
            *(rows.tobytes() for rows in self.sets),
        )
        return f"{self.run.model}-{self.seed}-{digest(settings, data)}"


# Does a job, given a folder for its progress, and writes its result into a second one.
# Called again with the same first folder, it resumes.
Work = Callable[[Job, Store, torch.device, Path, Path], None]
