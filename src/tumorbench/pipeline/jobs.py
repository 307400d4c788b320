"""Turn a study's files into jobs, for the `tune` and `train` stages."""

from dataclasses import replace
from functools import cache

from tumorbench import paths
from tumorbench.arrays import Rows
from tumorbench.errors import UserError, refuse
from tumorbench.files import digest, sha256
from tumorbench.models.build import build
from tumorbench.models.frozen import keep_features_in
from tumorbench.models.run import Run
from tumorbench.pipeline.stage import Plan, Selection, trains
from tumorbench.settings.params import Schedule, read_params
from tumorbench.splitting.corrected import load_corrected
from tumorbench.training.job import Job, Sets
from tumorbench.training.runner import Runner
from tumorbench.training.settings import Searches, Tuning


class Jobs:
    def __init__(self) -> None:
        self.schedule = read_params(paths.PARAMS, Schedule)
        self.store, self.split = load_corrected(paths.SEEN_CORRECTIONS)
        self.runner = Runner(self.store, self.schedule.compute, paths.RESUME)
        keep_features_in(paths.FEATURES)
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
        if not (chosen := trains(model)):
            return []
        code, jobs = digest(self.plans[stage].fingerprint, chosen.fingerprint), []
        folds = self.split.summary.folds
        for fold in range(folds):
            sets = Sets(
                self._training_rows(chosen.run, fold), self.split.rows(fold, "val"), self.split.groups
            )
            jobs.append(Job(self._for_data(chosen, sets.train), seed, fold, sets, code=code, folds=folds))
        return jobs

    def _training_rows(self, run: Run, fold: int) -> Rows:
        rows = self.split.rows(fold, "train")
        if not run.settings.get("matched_only"):
            return rows
        if not self.split.matched.any():
            raise UserError("matched_only needs a `reference` that some images match.")
        return rows[
            self.split.matched[rows] | (self.store.labels[rows] == run.healthy_index(self.store.classes))
        ]

    def _for_data(self, chosen: Selection, rows: Rows) -> Run:
        """The settings that apply to these training images. Those under `arch.<model>` all have to."""
        has_masks = self.store.has_mask[rows].any()
        run = chosen.run.changed(**(chosen.if_masks if has_masks else chosen.if_no_masks))
        data = "with masks" if has_masks else "without masks"
        if run.healthy_index(self.store.classes) is None:
            run, data = run.without({"paste"}), f"{data} and without a healthy class"
            build(run, self.store.classes, initialise=False)  # refuses a model that needs that class
        dropped = (chosen.if_masks | chosen.if_no_masks).keys() - run.settings
        own = self.schedule.arch.get(run.model, {})
        refuse(
            f"On data {data}, {run.model} would ignore these settings, so set them to auto",
            [f"arch.{run.model}.{name}" for name in sorted(dropped) if own.get(name)],
        )
        if weights := run.settings.get("weights"):
            if _checksum(paths.of_user(weights)) != run.weights_sha256:
                raise UserError(f"{weights} changed while the pipeline ran. Run it again.")
            run = run.changed(weights=str(paths.of_user(weights)))
        return run


_checksum = cache(sha256)
