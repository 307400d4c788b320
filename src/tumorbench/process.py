"""Settings for a process of our own: a stage or a command. Apply them before torch is imported."""

import atexit
import gc


def tune_process() -> None:
    # Searching torch's modules for garbage, during the imports and at exit, takes about a second.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
