"""Run jobs side by side on Ray. Workers need tumorbench's dependencies, but no shared disk."""

import os
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from tumorbench.errors import UserError
from tumorbench.files import atomic
from tumorbench.models.device import pick_device
from tumorbench.store.store import Store
from tumorbench.training.job import Job, Work
from tumorbench.training.settings import Compute

RETRIES = 3  # of a run whose worker was lost


def _work(
    work: Work, job: Job, store: Store, weights: bytes | None, device: str, threads: int
) -> dict[str, bytes] | str:
    """The files of one job's result, or the message that stopped it."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if weights is not None:
            local = folder / Path(job.run.settings["weights"]).name
            local.write_bytes(weights)
            job = replace(job, run=job.run.changed(weights=str(local)))
        try:
            work(job, store, pick_device(device, threads), folder / "work", folder / "result")
        except UserError as error:
            return str(error)
        return {file.name: file.read_bytes() for file in (folder / "result").iterdir()}


def run_on_ray(work: Work, jobs: dict[Path, Job], store: Store, compute: Compute) -> dict[Path, str]:
    """Write each job's result folder as it finishes. Returns a message for each job that failed."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
    except ImportError as error:
        raise UserError("compute.ray needs the `ray` extra: pip install '.[ray]' in a clone.") from error

    local: dict[str, Any] = (
        {"include_dashboard": False, "_node_ip_address": "127.0.0.1"} if compute.ray == "local" else {}
    )
    try:
        ray.init(compute.ray, runtime_env={"py_modules": [str(Path(__file__).parents[1])]}, **local)
    except ConnectionError as error:
        raise UserError(f"No Ray cluster answers at compute.ray={compute.ray} ({error}).") from error
    try:
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        on_gpu = compute.device.startswith("cuda") or (
            compute.device == "auto" and any("GPU" in n for n in nodes)
        )
        threads = torch.get_num_threads() if compute.threads == "auto" else compute.threads
        threads = 1 if on_gpu else threads
        cpus = min(threads, max(node.get("CPU", 1) for node in nodes))
        task = ray.remote(num_cpus=cpus, num_gpus=int(on_gpu), max_retries=RETRIES)(_work)
        # As plain arrays, the images go to each node's shared memory once, and workers read them in place.
        shared = ray.put(
            replace(store, images=np.asarray(store.images), mask_bits=np.asarray(store.mask_bits))
        )
        local_files = {job.run.settings.get("weights") for job in jobs.values()}
        weights: dict[Any, Any] = {name: ray.put(Path(name).read_bytes()) for name in local_files if name}
        device = "cuda" if on_gpu else "cpu"
        pending = {
            task.remote(
                work, job, shared, weights.get(job.run.settings.get("weights")), device, threads
            ): result
            for result, job in jobs.items()
        }
        failures = {}
        while pending:
            (finished,), _ = ray.wait(list(pending))
            result = pending.pop(finished)
            try:
                files = ray.get(finished)
            except ray.exceptions.RayError as error:
                files = str(error)
            if isinstance(files, str):
                failures[result] = files
                continue
            with atomic(result) as scratch:
                scratch.mkdir()
                for name, content in files.items():
                    (scratch / name).write_bytes(content)
            print(f"Finished {result.parent.name}; {len(pending)} left")
        return failures
    finally:
        ray.shutdown()
