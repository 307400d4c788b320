"""Turn a study's files into jobs, for the `tune` and `train` stages."""

from dataclasses import replace

from tumorbench import paths
from tumorbench.errors import UserError
from tumorbench.files import digest
from tumorbench.pipeline.stage import Plan, selection
from tumorbench.settings.params import Schedule, read_params
from tumorbench.splitting.split import Split
from tumorbench.store.store import Store
from tumorbench.training.job import Job, Sets
from tumorbench.training.runner import Runner
from tumorbench.training.settings import Searches, Tuning


class Jobs:
    def __init__(self) -> None:
        self.schedule = read_params(paths.PARAMS, Schedule)
        self.store, self.split = Store.load(paths.STORE), Split.load(paths.SPLIT)
        self.runner = Runner(self.store, self.schedule.compute, paths.RESUME)
        self.plans = {stage: Plan.load(paths.plan(stage)) for stage in ("tune", "train")}

    def searches(self, model: str) -> list[Job]:
        """One for each fold, since one fold's validation images are another's test images."""
        tuning = Tuning(**self.plans["tune"].settings["tune"])
        jobs = self._folds("tune", model, tuning.seed) if tuning.enabled else []
        return [replace(job, tuning=tuning) for job in jobs if "lr" in job.run.settings]

    def trainings(self, model: str, seed: int) -> list[Job]:
        """One for each fold, with the tuned values. None while the model's search has yet to run."""
        jobs = self._folds("train", model, seed)
        keys = [job.key(self.store) for job in self.searches(model)]
        if not keys:
            return jobs
        found = Searches.load_if_made(paths.tuning(model))
        if not found or found.keys != keys:
            return []
        return [replace(job, run=job.run.changed(**found.folds[job.fold].best)) for job in jobs]

    def all_searches(self) -> list[Job]:
        return [job for model in self.schedule.models for job in self.searches(model)]

    def all_trainings(self) -> list[Job]:
        runs = [(model, seed) for model in self.schedule.models for seed in self.schedule.seeds]
        return [job for run in runs for job in self.trainings(*run)]

    def _folds(self, stage: str, model: str, seed: int) -> list[Job]:
        if not (chosen := selection(model)):
            return []
        run, jobs = chosen.run, []
        healthy = run.healthy_index(self.store.classes)
        if weights := run.settings.get("weights"):
            run = run.changed(weights=str(paths.of_user(weights)))
        if run.settings.get("matched_only") and not self.split.matched.any():
            raise UserError("train.matched_only needs a `reference` that some images match.")
        code = digest(self.plans[stage].fingerprint, chosen.fingerprint)
        for fold in range(self.split.summary.folds):
            rows = self.split.rows(fold, "train")
            if run.settings.get("matched_only"):
                rows = rows[self.split.matched[rows] | (self.store.labels[rows] == healthy)]
            applied = run.changed(
                **(chosen.if_masks if self.store.has_mask[rows].any() else chosen.if_no_masks)
            )
            if healthy is None:  # there is nothing to paste into
                applied = applied.without({"paste"})
            jobs.append(
                Job(
                    applied,
                    seed,
                    fold,
                    Sets(rows, self.split.rows(fold, "val"), self.split.groups),
                    code=code,
                )
            )
        return jobs
