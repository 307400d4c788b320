"""Settings for a process of our own: a stage or a command. Apply them before torch is imported."""

import atexit
import gc
import os


def tune_process() -> None:
    # A waiting OpenMP thread spins for long by default, and on a busy machine takes its partner's core.
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    # Searching torch's modules for garbage, during the imports and at exit, takes about a second.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
