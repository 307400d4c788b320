"""Run jobs side by side on Ray. Workers need tumorbench's dependencies, but no shared disk."""

import os
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from tumorbench.errors import UserError, log
from tumorbench.files import atomic
from tumorbench.models.device import pick_device
from tumorbench.models.frozen import keep_features_in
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
            keep_features_in(folder / "features")
            work(job, store, pick_device(device, threads), folder / "work", folder / "result")
        except UserError as error:
            return str(error)
        return {file.name: file.read_bytes() for file in (folder / "result").iterdir()}


def connect(address: str) -> Any:
    """The `ray` module, connected to a cluster, or to a new one on loopback if `address` is local."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    options: dict[str, Any] = {}
    if address == "local":
        # Ray reads this as it is imported. Without it, on Linux, it swaps loopback for the outward address.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
        options = {"include_dashboard": False, "_node_ip_address": "127.0.0.1"}
    try:
        import ray
    except ImportError as error:
        raise UserError("compute.ray needs the `ray` extra: pip install '.[ray]' in a clone.") from error
    try:
        ray.init(address, runtime_env={"py_modules": [str(Path(__file__).parents[1])]}, **options)
    except (ConnectionError, ray.exceptions.RayError) as error:
        raise UserError(f"The Ray cluster at compute.ray={address} cannot be reached ({error}).") from error
    return ray


def _gpu_fault() -> str | None:
    try:
        pick_device("cuda")
    except UserError as error:
        return str(error)
    return None


def _use_gpus(ray: Any, device: str) -> bool:
    """Ray counts Apple's GPUs as GPUs too, so a worker has to try CUDA."""
    if device == "cpu":
        return False
    fault = "It has no GPU."
    if ray.cluster_resources().get("GPU"):
        fault = ray.get(ray.remote(num_gpus=1)(_gpu_fault).remote())
        if fault and device == "auto":
            log.warning("The cluster's GPUs are not used. %s", fault)
    if device == "mps":
        fault = "Ray's workers use CUDA or the CPU."
    if fault and device != "auto":
        raise UserError(
            f"compute.device={device} cannot be had on this Ray cluster. {fault}\n"
            "To go on with CPUs: dvc exp run -S compute.device=cpu"
        )
    return not fault


def run_on_ray(work: Work, jobs: dict[Path, Job], store: Store, compute: Compute) -> dict[Path, str]:
    """Write each job's result folder as it finishes. Returns a message for each job that failed."""
    ray = connect(compute.ray)
    try:
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        on_gpu = _use_gpus(ray, compute.device)
        threads = torch.get_num_threads() if compute.threads == "auto" else compute.threads
        threads = 1 if on_gpu else threads
        print(f"{len(jobs)} runs go to Ray, each on {'a GPU' if on_gpu else f'CPUs (threads: {threads})'}")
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
