"""A frozen trunk's features are computed once for each image, and shared by all folds, seeds and stages."""

import hashlib
import inspect
import threading
from collections.abc import Callable
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tumorbench.files import digest
from tumorbench.models.inference import batch_size

_folder: Path | None = None


def keep_features_in(folder: Path | None) -> None:
    """For the rest of this process. Without a folder, as in prediction, nothing is kept."""
    global _folder
    _folder = folder


def features_folder() -> Path | None:
    return _folder


class FeatureCache:
    """A file for each image, named after its pixels, in a folder named after all else that its features
    depend on. So a stale one cannot be met, and any may be deleted."""

    def __init__(self, trunk: nn.Module) -> None:
        self.trunk, self.identity = trunk, ""

    def get(self, images: Tensor, compute: Callable[[Tensor], Tensor]) -> Tensor:
        """`images` hold whole numbers up to 255, and `compute` gives float16."""
        if _folder is None:
            return compute(images)
        kind = images.device.type
        precision = torch.is_autocast_enabled(kind) and torch.get_autocast_dtype(kind)
        folder = _folder / digest(self._identity(compute), kind, precision)
        files = [
            folder / hashlib.sha1(image).hexdigest() for image in images.byte().contiguous().cpu().numpy()
        ]
        found = {file: _read(file) for file in files}
        missing = [files.index(file) for file, features in found.items() if features is None]
        step = batch_size(images.device)
        for start in range(0, len(missing), step):
            part = missing[start : start + step]
            # At one batch size, an image's features are its own, and equal those of prediction.
            padded = F.pad(images[part], (0, 0, 0, 0, 0, 0, 0, step - len(part)))
            for place, features in zip(part, compute(padded).cpu().numpy(), strict=False):
                found[files[place]] = features
                _write(files[place], features)
        return torch.from_numpy(np.stack([found[file] for file in files])).to(images.device)

    def _identity(self, compute: Callable[[Tensor], Tensor]) -> str:
        """Worked out at the first use, when the weights are loaded. They never change after that."""
        if not self.identity:
            weights = [
                hashlib.sha1(one.cpu().contiguous().numpy()).digest()
                for one in self.trunk.state_dict().values()
            ]
            libraries = [metadata.version(name) for name in ("torch", "timm")]
            self.identity = digest(weights, self.trunk, inspect.getsource(compute), libraries)
        return self.identity


def _read(file: Path) -> Any:
    """None if it is absent, or was cut short."""
    with suppress(OSError, ValueError, EOFError):
        return np.load(file)
    return None


def _write(file: Path, features: np.ndarray) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    scratch = file.with_suffix(f".{threading.get_native_id()}")  # another fold may be writing the same one
    with scratch.open("wb") as stream:
        np.save(stream, features)
    scratch.replace(file)
