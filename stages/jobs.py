"""Turn the study's files into jobs, for the `tune` and `train` stages."""

import hashlib
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from stages.common import ARTIFACTS, WORKSPACE, plan, selected
from stages.machine import compute
from tumorbench.data.store import Store
from tumorbench.errors import UserError
from tumorbench.files import read_json
from tumorbench.models.build import healthy_index
from tumorbench.settings.run import Run, Tuning
from tumorbench.training.job import Job
from tumorbench.training.loop import Sets
from tumorbench.training.runner import Runner


@cache
def runner() -> Runner:
    return Runner(Store.open(ARTIFACTS / "store"), compute(), WORKSPACE / ".resume")


@cache
def _split() -> pd.DataFrame:
    return pd.read_csv(ARTIFACTS / "split" / "split.csv")


@cache
def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _jobs(model: str, seed: int, tuning: Tuning | None, tuned: list[dict[str, float]]) -> list[Job]:
    run, store = Run.model_validate(selected(model)), runner().store
    split = _split()
    usable, groups = np.ones(len(split), bool), split["group"].to_numpy()
    if run.train.matched_only:
        if not split["matched"].any():
            raise UserError("train.matched_only needs a `reference` that some images match.")
        usable = split["matched"].to_numpy() | (store.labels == healthy_index(run, store.classes))
    weights = WORKSPACE / Path(run.arch.weights).expanduser() if run.arch.weights else None
    if weights:
        run = run.model_copy(update={"weights_sha256": _sha256(weights)})
    return [
        Job(
            run.changed(tuned[fold]) if tuned else run,
            seed,
            fold,
            Sets(np.flatnonzero((roles == "train") & usable), np.flatnonzero(roles == "val"), groups),
            tuning,
            weights,
        )
        for fold, (_, roles) in enumerate(split.filter(like="fold_").items())
    ]


def searches(model: str) -> list[Job]:
    """One for each fold, since one fold's validation images are another's test images."""
    if not plan("tune") or model == "notumor":
        return []
    tuning = Tuning(**plan("tune"))
    return _jobs(model, tuning.seed, tuning, [])


def trainings(model: str, seed: int) -> list[Job]:
    """One for each fold, with the tuned values. None while the model's search has yet to run."""
    wanted = [job.key(runner().store) for job in searches(model)]
    file = ARTIFACTS / "tune" / model / "tune.json"
    found = read_json(file) if wanted and file.exists() else {}
    if found.get("keys", []) != wanted:
        return []
    return _jobs(model, seed, None, [fold["best"] for fold in found.get("folds", [])])
