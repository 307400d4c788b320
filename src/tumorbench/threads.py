"""Work that runs ahead of its reader, or side by side."""

import multiprocessing
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def read_ahead(
    work: Callable[[T], R], items: Iterable[T], each: int = 4, processes: bool = False
) -> Iterator[R]:
    """Yield `work(item)` in order, from workers that run only `each` items ahead, so that memory stays flat.

    `processes` is for work in pure Python, which threads cannot share. They take a moment to start.
    """
    workers = min(os.cpu_count() or 1, 8)
    pool: Executor = ThreadPoolExecutor(workers)
    if processes:
        pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"))
    pending: deque[Future[R]] = deque()
    with pool:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > each * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def in_threads(work: Callable[[T], R], items: Iterable[T], at_once: int) -> list[R]:
    if at_once == 1:  # here, Ctrl-C stops it at once
        return list(map(work, items))
    with ThreadPoolExecutor(at_once) as pool:
        return list(pool.map(work, items))
