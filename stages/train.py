"""Train one model with one seed, on every fold."""

import shutil

from stages.common import ARTIFACTS, emptied, plan, selected, skip, stage
from tumorbench.errors import UserError


@stage
def main(model: str, seed: str) -> None:
    out = ARTIFACTS / "train" / f"{model}-{seed}"
    if not selected(model):
        return skip(out)

    from stages.jobs import runner, trainings
    from tumorbench.models.checkpoint import fold_folders

    study, jobs = plan("study"), trainings(model, int(seed))
    if not jobs:
        raise UserError(f"The search for {model} is out of date. Run: dvc repro tune@{model}")
    results = runner().obtain(
        jobs, lambda: [job for m in study["models"] for s in study["seeds"] for job in trainings(m, s)]
    )
    for result, folder in zip(results, fold_folders(emptied(out), len(jobs)), strict=True):
        shutil.copytree(result, folder, dirs_exist_ok=True)
    runner().release(jobs)
