"""Train one model with one seed, on every fold."""

import shutil

from tumorbench import paths
from tumorbench.errors import UserError
from tumorbench.pipeline.stage import skip, stage, trains
from tumorbench.process import preload_torch


@stage
def main(model: str, seed: int) -> None:
    if not trains(model):
        return skip(paths.training(model, seed))
    preload_torch()
    from tumorbench.pipeline.jobs import Jobs
    from tumorbench.training.train import train

    study = Jobs()
    if not (jobs := study.trainings(model, seed)):
        raise UserError(f"The search for {model} is out of date. Run: dvc repro tune@{model}")
    with study.runner.results(train, jobs, study.all_trainings()) as results:
        for result, folder in zip(results, paths.checkpoints(model, seed, len(jobs)), strict=True):
            shutil.copytree(result, folder, dirs_exist_ok=True)
