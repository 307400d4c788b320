"""One answer for a whole scan, from its slices' answers. Training on bags and prediction share it."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from tumorbench.arrays import Floats, Rows
from tumorbench.models.scans import RUN
from tumorbench.store.store import Store


def run_length(slices: int) -> int:
    return max(round(RUN * slices), 1)


def leads(logits: Tensor, healthy: int | None) -> Tensor:
    """How far each class is ahead of the healthy one or, without one, of the mean of all."""
    return logits - (logits.mean(1, keepdim=True) if healthy is None else logits[:, healthy, None])


def _runs(logits: Tensor, healthy: int | None) -> Tensor:
    """Classes x runs: each class's mean lead over every run of neighbouring slices."""
    return F.avg_pool1d(leads(logits, healthy).T, run_length(len(logits)), stride=1)


def pool(logits: Tensor, healthy: int | None) -> Tensor:
    """A scan's logits: a soft maximum of each class's runs. It starts as their mean, so it can be learnt."""
    runs = _runs(logits, healthy)
    return (runs.softmax(1) * runs).sum(1)


def deciding_run(logits: Tensor, healthy: int | None) -> range:
    """The slices that speak most for the likeliest tumour."""
    pooled = pool(logits, healthy)
    if healthy is not None:
        pooled[healthy] = -torch.inf
    start = int(_runs(logits, healthy)[pooled.argmax()].argmax())
    return range(start, start + run_length(len(logits)))


def scan_scores(logits: Floats, healthy: int | None, offset: float) -> Floats:
    """A scan's log-probabilities. `offset` is the lead that a tumour needs over the healthy class."""
    pooled = pool(torch.from_numpy(logits), healthy)
    if healthy is not None:
        pooled[healthy] += offset
    return pooled.log_softmax(0).numpy()


def by_image(logits: Floats, store: Store, rows: Rows, healthy: int | None, offset: float = 0) -> Floats:
    """From the log-probabilities of `store.slices(rows)` to those of the rows."""
    parts = zip(store.by_row(logits, rows), store.is_scan[rows], strict=True)
    return np.stack([scan_scores(part, healthy, offset) if is_scan else part[0] for part, is_scan in parts])


def deciding_slices(logits: Floats, store: Store, rows: Rows, healthy: int | None) -> Rows:
    """From the same, each row's slice in the middle of its deciding run."""
    runs = (deciding_run(torch.from_numpy(part), healthy) for part in store.by_row(logits, rows))
    return store.starts[rows] + np.array([run[len(run) // 2] for run in runs], np.int64)
