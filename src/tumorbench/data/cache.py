"""The per-user folder for downloads and generated data."""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

from filelock import FileLock

from tumorbench.data.images import File
from tumorbench.files import atomic


def cache_folder() -> Path:
    import pooch

    return Path(os.environ.get("TUMORBENCH_CACHE") or pooch.os_cache("tumorbench")).expanduser()


def cached(name: str, make: Callable[[Path], object]) -> Path:
    """The file or folder `name` in the cache. If it is absent, `make` writes it, completely or not at all."""
    target = cache_folder() / name
    if target.exists():
        return target
    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(target.with_name(f".{name}.lock")):
        for leftover in target.parent.glob(f".partial-*-{name}"):  # of a process that was killed
            if leftover.is_dir():
                shutil.rmtree(leftover)
            leftover.unlink(missing_ok=True)
        if not target.exists():
            with atomic(target) as scratch:
                make(scratch)
    return target


def fingerprint(files: Iterable[File]) -> str:
    """A short key that changes with the content of any of `files`."""
    digest = hashlib.sha256()
    for file in files:
        with file.open("rb") as stream:
            while block := stream.read(1 << 20):
                digest.update(block)
    return digest.hexdigest()[:16]
