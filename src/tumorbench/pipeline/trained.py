"""Load what the `train` stage wrote."""

from collections.abc import Iterator
from pathlib import Path

from tumorbench import paths
from tumorbench.models.checkpoint import Checkpoint
from tumorbench.models.device import pick_device
from tumorbench.settings.params import Schedule, read_params


def checkpoints(model: str, seed: int, folds: int) -> Iterator[tuple[Path, Checkpoint]]:
    """Each fold's folder and checkpoint."""
    compute = read_params(paths.PARAMS, Schedule).compute
    device = pick_device(compute.local_device, compute.threads)
    for folder in paths.checkpoints(model, seed, folds):
        yield folder, Checkpoint.load(folder, device)
