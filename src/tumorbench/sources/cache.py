"""The per-user folder for downloads and generated data."""

import os
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_dir

from tumorbench.files import atomic


def cache_folder() -> Path:
    return Path(os.environ.get("TUMORBENCH_CACHE") or user_cache_dir("tumorbench")).expanduser()


def cached(name: str, make: Callable[[Path], object]) -> Path:
    """The file or folder `name` in the cache. If it is absent, `make` writes it, completely or not at all."""
    target = cache_folder() / name
    if not target.exists():
        with FileLock(target.with_name(f".{name}.lock")):
            if not target.exists():  # another process may have made it meanwhile
                with atomic(target) as scratch:
                    make(scratch)
    return target
