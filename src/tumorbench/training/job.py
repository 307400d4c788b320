"""One run, as a pure function of its settings, the store, a seed and a fold."""

import hashlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import torch

from tumorbench.data.store import Store, sample
from tumorbench.files import atomic, write_json
from tumorbench.models.checkpoint import Card, Checkpoint
from tumorbench.models.inference import infer
from tumorbench.models.referral import Familiarity
from tumorbench.settings.run import Run, Tuning
from tumorbench.training.batches import uses_masks
from tumorbench.training.calibration import fit_thresholds
from tumorbench.training.loop import Sets, fit
from tumorbench.training.tuning import search

FAMILIARITY_SAMPLE = 1024  # training images


@cache
def _code() -> list[bytes]:
    package = Path(__file__).parents[1]
    return [
        file.read_bytes() for part in ("models", "training") for file in sorted(package.glob(f"{part}/*.py"))
    ]


@dataclass(frozen=True)
class Job:
    """A training run or, with `tuning`, a search. It is never told which images are for testing."""

    run: Run
    seed: int
    fold: int
    sets: Sets
    tuning: Tuning | None = None
    weights: Path | None = None  # where `run.arch.weights` lies on this machine

    def key(self, store: Store) -> str:
        """A name that changes with anything that changes the result, the code included."""
        settings = repr((self.run, self.seed, self.fold, self.tuning, store.digest, store.about)).encode()
        content = b"\0".join([settings, *(rows.tobytes() for rows in self.sets), *_code()])
        return f"{self.run.model}-{self.seed}-{hashlib.sha256(content).hexdigest()[:16]}"

    def execute(self, store: Store, device: torch.device, work: Path, result: Path) -> None:
        """Write the folder `result`, whole or not at all. Called again with the same `work`, it resumes."""
        work.mkdir(parents=True, exist_ok=True)
        run = self.run.changed({"weights": str(self.weights)}) if self.weights else self.run
        if uses_masks(run, store, self.sets.train):  # they show the tumour better than its brightness does
            run = run.changed({"brightness": 0})
        with atomic(result) as scratch:
            if self.tuning:
                found = search(run, self.tuning, store, self.sets, device, work)
                write_json(scratch / "search.json", found)
            else:
                self._train(run, store, device, work, scratch)

    def _train(self, run: Run, store: Store, device: torch.device, work: Path, folder: Path) -> None:
        train_rows, val_rows, groups = self.sets
        fitted = fit(run, store, self.sets, self.seed, device, work / "fit.pt")
        validation = infer(fitted.model, run, store.images, val_rows)
        model, traits, record = fitted.model, validation.traits, {"history": fitted.history}
        if run.train.refit_epochs:
            final, both = run.changed({"epochs": run.train.refit_epochs}), np.union1d(train_rows, val_rows)
            refitted = fit(
                final, store, Sets(both, val_rows[:0], groups), self.seed, device, work / "refit.pt"
            )
            model, record["refit"] = refitted.model, refitted.history
            traits = infer(model, run, store.images, val_rows, tta="none").traits
        familiar = sample(train_rows, FAMILIARITY_SAMPLE)
        familiarity = Familiarity.fit(infer(model, run, store.images, familiar, tta="none").traits)
        logits = validation.log_probabilities
        card = Card(
            classes=store.classes,
            framing=store.framing,
            run=run.changed({"weights": self.run.arch.weights}),
            seed=self.seed,
            fold=self.fold,
            best_epoch=fitted.best_epoch,
            used_masks=fitted.used_masks,
            thresholds=fit_thresholds(logits, store.labels[val_rows], familiarity.distance(traits)),
            data=store.about,
        )
        Checkpoint(model, card, familiarity).save(folder)
        # After a final fit the model has seen the validation images, so only these scores of them are fair.
        scores = {"rows": val_rows.tolist(), "log_probabilities": logits.tolist()}
        write_json(folder / "training.json", {"format": 1, **record, "validation": scores})
