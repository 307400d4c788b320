"""Load what the `train` stage wrote."""

from collections.abc import Iterator
from pathlib import Path

import torch

from stages.common import ARTIFACTS
from stages.machine import compute
from tumorbench.files import read_json
from tumorbench.models.checkpoint import Checkpoint, fold_folders
from tumorbench.models.device import pick_device


def checkpoints(model: str, seed: str) -> Iterator[tuple[Path, Checkpoint]]:
    """Each fold's folder and checkpoint."""
    settings, folds = compute(), read_json(ARTIFACTS / "split" / "split.json", 1)["folds"]
    if settings.threads != "auto":
        torch.set_num_threads(settings.threads)
    # With Ray, `device` describes the workers, and this machine may have no such device.
    device = pick_device(settings.device if settings.ray == "none" else "auto")
    for folder in fold_folders(ARTIFACTS / "train" / f"{model}-{seed}", folds):
        yield folder, Checkpoint.load(folder, device)
