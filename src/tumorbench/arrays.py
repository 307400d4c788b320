"""Names for the kinds of array that the packages hand to each other."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
Mask = NDArray[np.bool_]
Floats = NDArray[np.floating[Any]]
Rows = NDArray[np.int64]  # row numbers of a dataset, or a whole number for each row


def sample(rows: Rows, most: int) -> Rows:
    """Up to `most` of the rows, always the same ones."""
    return np.sort(np.random.default_rng(0).permutation(rows)[:most])


def spaced(count: int, most: int, offset: float = 0.5) -> Rows:
    """Up to `most` of the numbers below `count`, at even steps. `offset` moves them by a share of a step."""
    kept = min(count, most)
    return ((np.arange(kept) + offset) * count / kept).astype(np.int64)
