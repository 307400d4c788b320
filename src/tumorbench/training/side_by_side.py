"""Run folds side by side on one machine's cores.

Threads that share one run wait for each other at every operation, and all stall when another program takes
a core. Separate runs do neither.
"""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from typing import NamedTuple

import psutil
import torch

from tumorbench.errors import UserError
from tumorbench.models.run import Run
from tumorbench.process import tune_process

# A generous estimate of one run's memory: its libraries and weights, and each pixel of a batch.
BASE_BYTES, PIXEL_BYTES = 1.5e9, 3e3


class Sharing(NamedTuple):
    at_once: int
    threads: int  # of each


def share_cores(run: Run, folds: int, threads: int | str) -> Sharing:
    """It depends on the machine and not on its load, since the thread count changes the last digits."""
    cores, settings = torch.get_num_threads(), run.settings
    memory = BASE_BYTES + PIXEL_BYTES * settings.get("batch_size", 0) * settings["size"] ** 2
    most = max(min(folds, int(0.75 * psutil.virtual_memory().total / memory)), 1)
    each = threads if isinstance(threads, int) else max(cores // most, 1)
    places = max(cores // each, 1)
    if each == 1 and places > 1:
        # Five folds on two cores go as three and two, which leaves no core idle at the end.
        rounds = max(folds // places, 1)
        places = -(-folds // rounds)
    return Sharing(min(places, most), each)


def in_processes(tasks: Sequence[Callable[[], None]], at_once: int) -> None:
    """The first failure stops them all."""
    with ProcessPoolExecutor(at_once, multiprocessing.get_context("spawn"), _follow_parent) as pool:
        try:
            running = [pool.submit(task) for task in tasks]
            pool.submit(int)  # the pool watches a new worker for a sudden death only from the next task on
            for finished in as_completed(running):
                finished.result()
        except BaseException as error:
            for child in multiprocessing.active_children():
                child.terminate()
            if isinstance(error, BrokenProcessPool):
                raise UserError(
                    "A training process was killed, perhaps for lack of memory. To go on with one fold at a "
                    f"time:\n  dvc exp run -S compute.threads={os.cpu_count()}"
                ) from error
            raise


def _follow_parent() -> None:
    """The parent alone answers Ctrl-C. It holds the jobs' locks, so no worker may outlive it."""

    def watch() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    tune_process()
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
