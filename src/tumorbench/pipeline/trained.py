"""Load what the `train` stage wrote."""

from pathlib import Path

import torch

from tumorbench import paths
from tumorbench.models.checkpoint import Checkpoint
from tumorbench.models.device import pick_device
from tumorbench.models.frozen import keep_features_in
from tumorbench.settings.params import Schedule, read_params
from tumorbench.training.side_by_side import share_cores


def checkpoints(model: str, seed: int, folds: int) -> tuple[dict[Path, Checkpoint], int]:
    """Each fold's checkpoint by its folder, and how many folds to work on at once."""
    compute = read_params(paths.PARAMS, Schedule).compute
    device = pick_device(compute.local_device)
    keep_features_in(paths.FEATURES)
    loaded = {
        folder: Checkpoint.load(folder, device, trust_code=True)
        for folder in paths.checkpoints(model, seed, folds)
    }
    run = next(iter(loaded.values())).card.run
    sharing = share_cores(run, folds if device.type == "cpu" else 1, compute.threads)
    torch.set_num_threads(sharing.threads)
    return loaded, sharing.at_once
