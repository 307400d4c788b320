"""Do jobs, here or on Ray, keeping what is finished or half done in a scratch folder."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tumorbench.errors import UserError
from tumorbench.files import atomic, remove
from tumorbench.models.device import pick_device
from tumorbench.store.store import Store
from tumorbench.training.cluster import run_on_ray
from tumorbench.training.job import Job, Work
from tumorbench.training.settings import Compute


@dataclass(frozen=True)
class Runner:
    store: Store
    compute: Compute
    scratch: Path

    @contextmanager
    def results(self, work: Work, jobs: list[Job], upcoming: Iterable[Job] = ()) -> Iterator[list[Path]]:
        """Each job's result folder, which is deleted once the block has put it somewhere safe.

        On Ray, `upcoming` jobs run alongside, and their results wait in the scratch folder for their turn.
        """
        missing = {self._result(job): job for job in jobs if not self._result(job).exists()}
        if missing and self.compute.ray != "none":
            later = {self._result(job): job for job in upcoming if not self._receipt(job).exists()}
            later = {result: job for result, job in later.items() if not result.exists()}
            failures = run_on_ray(work, missing | later, self.store, self.compute)
            if messages := [failures[result] for result in missing if result in failures]:
                raise UserError(messages[0])
        else:
            for result, job in missing.items():
                device = pick_device(self.compute.device, self.compute.threads)
                with atomic(result) as unfinished:
                    work(job, self.store, device, result.parent, unfinished)
        yield [self._result(job) for job in jobs]
        for job in jobs:
            self._receipt(job).parent.mkdir(exist_ok=True)
            self._receipt(job).touch()
            discarded = self.scratch / f"discarded-{job.key(self.store)}"
            remove(discarded)
            # Renamed first, so that an interrupted deletion cannot leave half a result.
            shutil.rmtree(self._result(job).parent.rename(discarded))

    def _result(self, job: Job) -> Path:
        return self.scratch / job.key(self.store) / "result"

    def _receipt(self, job: Job) -> Path:
        """It says that the job's result is in DVC's cache, so that nobody runs the job ahead again."""
        return self.scratch / "collected" / job.key(self.store)
