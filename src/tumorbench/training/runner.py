"""Do jobs, here or on Ray, keeping what is finished or half done in a scratch folder."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from filelock import FileLock, Timeout

from tumorbench.errors import UserError
from tumorbench.files import atomic, remove
from tumorbench.models.device import describe, pick_device
from tumorbench.models.frozen import features_folder, keep_features_in
from tumorbench.store.corrections import Corrections
from tumorbench.store.store import Store
from tumorbench.training.cluster import run_on_ray
from tumorbench.training.job import Job, Work
from tumorbench.training.settings import Compute
from tumorbench.training.side_by_side import in_processes, share_cores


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
        with ExitStack() as locks:
            for job in jobs:
                self._claim(job, locks, wait=True)
            if missing := [job for job in jobs if not self._result(job).exists()]:
                if self.compute.ray == "none":
                    self._run_here(work, missing)
                else:
                    ahead = [job for job in upcoming if self._claim(job, locks, wait=False)]
                    self._run_on_ray(work, missing, ahead)
            yield [self._result(job) for job in jobs]
            for job in jobs:
                self._discard(job)

    def _claim(self, job: Job, locks: ExitStack, wait: bool) -> bool:
        """Queued experiments share the scratch folder, and two of them can have the same job."""
        lock = FileLock(self.scratch / "locks" / job.key(self.store))
        try:
            locks.enter_context(lock.acquire(blocking=False))
        except Timeout:
            if not wait:
                return False
            print(f"Waiting for another experiment, which is training the same {job.run.model}", flush=True)
            locks.enter_context(lock)
        return True

    def _run_here(self, work: Work, jobs: list[Job]) -> None:
        device = pick_device(self.compute.device)
        sharing = share_cores(jobs[0].run, jobs[0].folds if device.type == "cpu" else 1, self.compute.threads)
        torch.set_num_threads(sharing.threads)
        at_once = min(sharing.at_once, len(jobs))
        together = f", {at_once} folds at a time" if at_once > 1 else ""
        print(f"{jobs[0].run.model} trains on {describe(device)}{together}", flush=True)
        if at_once == 1:
            for job in jobs:
                _do(work, job, self.store, device, self._result(job))
            return
        shared = self.store.folder, self.store.corrections, sharing.threads, features_folder()
        in_processes([partial(_do_apart, work, job, self._result(job), *shared) for job in jobs], at_once)

    def _run_on_ray(self, work: Work, needed: list[Job], ahead: list[Job]) -> None:
        ahead = [job for job in ahead if not (self._receipt(job).exists() or self._result(job).exists())]
        jobs = {self._result(job): job for job in needed + ahead}
        failures = run_on_ray(work, jobs, self.store, self.compute)
        for job in needed:
            if self._result(job) in failures:
                raise UserError(failures[self._result(job)])

    def _discard(self, job: Job) -> None:
        self._receipt(job).parent.mkdir(exist_ok=True)
        self._receipt(job).touch()
        discarded = self.scratch / f"discarded-{job.key(self.store)}"
        remove(discarded)
        # Renamed first, so that an interrupted deletion cannot leave half a result.
        remove(self._result(job).parent.rename(discarded))

    def _result(self, job: Job) -> Path:
        return self.scratch / job.key(self.store) / "result"

    def _receipt(self, job: Job) -> Path:
        """It says that the job's result is in DVC's cache, so that nobody runs the job ahead again."""
        return self.scratch / "collected" / job.key(self.store)


def _do(work: Work, job: Job, store: Store, device: torch.device, result: Path) -> None:
    with atomic(result) as unfinished:
        work(job, store, device, unfinished.parent, unfinished)


def _do_apart(
    work: Work,
    job: Job,
    result: Path,
    store: Path,
    corrections: Corrections,
    threads: int,
    features: Path | None,
) -> None:
    """In a process of its own, which maps the same files."""
    keep_features_in(features)
    _do(work, job, Store.load(store, corrections), pick_device("cpu", threads), result)
