"""Get jobs' results, here or on Ray, keeping what is finished or half done in a scratch folder."""

import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import torch

from tumorbench.data.store import Store
from tumorbench.errors import UserError
from tumorbench.models.device import pick_device
from tumorbench.settings.run import Compute
from tumorbench.training.cluster import run_on_ray
from tumorbench.training.job import Job


@dataclass(frozen=True)
class Runner:
    store: Store
    compute: Compute
    scratch: Path

    def _result(self, job: Job) -> Path:
        return self.scratch / job.key(self.store) / "result"

    def _receipt(self, job: Job) -> Path:
        return self.scratch / "collected" / job.key(self.store)

    def obtain(self, jobs: list[Job], upcoming: Callable[[], Iterable[Job]] = list) -> list[Path]:
        """Each job's result folder. On Ray, `upcoming` jobs run alongside, and wait there for their turn."""
        if self.compute.threads != "auto":
            torch.set_num_threads(self.compute.threads)
        results = [self._result(job) for job in jobs]
        missing = {result: job for result, job in zip(results, jobs, strict=True) if not result.exists()}
        if missing and self.compute.ray != "none":
            later = {self._result(job): job for job in upcoming() if not self._receipt(job).exists()}
            later = {result: job for result, job in later.items() if not result.exists()}
            failures = run_on_ray(missing | later, self.store, self.compute)
            if messages := [failures[result] for result in missing if result in failures]:
                raise UserError(messages[0])
        else:
            for result, job in missing.items():
                job.execute(self.store, pick_device(self.compute.device), result.parent, result)
        return results

    def release(self, jobs: list[Job]) -> None:
        """Forget results that are safely stored elsewhere, noting that nobody need run them ahead."""
        for job in jobs:
            self._receipt(job).parent.mkdir(exist_ok=True)
            self._receipt(job).touch()
            discarded = self.scratch / f"discarded-{job.key(self.store)}"
            shutil.rmtree(discarded, ignore_errors=True)
            # Renamed first, so that an interrupted deletion cannot leave half a result.
            shutil.rmtree(self._result(job).parent.rename(discarded))
