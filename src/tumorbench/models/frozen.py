"""A frozen trunk's features are computed once for each image, and shared by all folds, seeds and stages."""

import hashlib
import inspect
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tumorbench.files import digest

_folder: Path | None = None
_held: ContextVar[dict[Path, np.ndarray] | None] = ContextVar("held", default=None)


def keep_features_in(folder: Path | None) -> None:
    """For the rest of this process. Without a folder, as in prediction, nothing is kept."""
    global _folder
    _folder = folder


def features_folder() -> Path | None:
    return _folder


@contextmanager
def holding_features() -> Iterator[None]:
    """Within the block, models with the same trunk, such as one model's folds, share features in memory."""
    outer = _held.get()
    token = _held.set({} if outer is None else outer)
    try:
        yield
    finally:
        _held.reset(token)


class FeatureCache:
    """A file for each image, named after its pixels, in a folder named after all else that its features
    depend on. So a stale one cannot be met, and any may be deleted."""

    def __init__(self, trunk: nn.Module) -> None:
        self.trunk, self.identity = trunk, ""

    def get(self, images: Tensor, compute: Callable[[Tensor], Tensor]) -> Tensor:
        """`images` hold whole numbers up to 255, and `compute` gives float16, which is how they are kept."""
        if torch.compiler.is_exporting():
            return compute(images).float()
        # At one batch size, an image's features are its own. A small one wastes little on padding.
        kind, held = images.device.type, _held.get()
        step = 4 if kind == "cpu" else 64
        if _folder is None and held is None:
            return torch.cat([compute(part).float() for part in images.split(step)])
        precision = torch.is_autocast_enabled(kind) and torch.get_autocast_dtype(kind)
        folder = (_folder or Path()) / digest(self._identity(compute), kind, precision)
        files = [
            folder / hashlib.sha1(image).hexdigest() for image in images.byte().contiguous().cpu().numpy()
        ]
        found = {} if held is None else held
        if _folder:
            unread = set(files) - found.keys()
            found |= {file: features for file in unread if (features := _read(file)) is not None}
        missing = [files.index(file) for file in dict.fromkeys(files) if file not in found]
        for start in range(0, len(missing), step):
            part = missing[start : start + step]
            padded = F.pad(images[part], (0, 0, 0, 0, 0, 0, 0, step - len(part)))
            for place, features in zip(part, compute(padded).cpu().numpy(), strict=False):
                found[files[place]] = features
                if _folder:
                    _write(files[place], features)
        return torch.from_numpy(np.stack([found[file] for file in files])).to(images.device).float()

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
