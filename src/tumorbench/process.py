"""Start and end a process of our own quickly. A study runs dozens, and most of them import torch."""

import atexit
import gc
import os
import sys
from importlib import import_module
from typing import NoReturn


def tune_process() -> None:
    # Searching torch's modules for garbage, during the imports and at exit, takes about a second.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]  # for odd names


def preload_torch() -> None:
    """Import timm and torch with the garbage collector off, and keep it away from them afterwards."""
    gc.disable()
    import_module("timm")
    gc.freeze()
    gc.enable()


def exit_at_once() -> NoReturn:
    """Skip tearing down the libraries. Every file must have been closed."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)
