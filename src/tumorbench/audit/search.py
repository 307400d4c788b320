"""Nearest-neighbour search whose answer does not depend on the number of threads."""

import faiss
import numpy as np
from numpy.typing import NDArray

from tumorbench.arrays import Floats, Rows

Vectors = NDArray[np.int16]
LENGTH = 2048  # products of whole-number vectors this long stay under 2**24, so float32 sums are exact
ALL_PAIRS_BUDGET = 2e11  # multiplications; past this, search only the closest cells
CELLS_SEARCHED = 8
BATCH = 65536


def quantise(vectors: NDArray) -> Vectors:
    """Scale each vector to LENGTH and round it. Zero vectors stay zero."""
    norms = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.rint(vectors * (LENGTH / np.maximum(norms, 1e-9))).astype(np.int16)


def nearest(queries: Vectors, vectors: Vectors, count: int) -> tuple[Floats, NDArray[np.int32]]:
    """The cosines and rows of the closest `vectors`, both [query, count], best first.

    Places left unfilled have a cosine of -1.
    """
    search = _all_pairs if len(queries) * vectors.size <= ALL_PAIRS_BUDGET else _by_cell
    return search(queries, vectors, count)


def _all_pairs(queries: Vectors, vectors: Vectors, count: int) -> tuple[Floats, NDArray[np.int32]]:
    cosines, rows = np.empty((len(queries), count), np.float32), np.empty((len(queries), count), np.int32)
    stored = vectors.astype(np.float32)
    for start in range(0, len(queries), BATCH):
        batch = slice(start, start + BATCH)
        products, found = faiss.knn(
            queries[batch].astype(np.float32), stored, count, faiss.METRIC_INNER_PRODUCT
        )
        cosines[batch], rows[batch] = np.where(found < 0, -1, products / LENGTH**2), found.clip(0)
    return cosines, rows


def _by_cell(queries: Vectors, vectors: Vectors, count: int) -> tuple[Floats, NDArray[np.int32]]:
    """An inverted file, searched one cell at a time, so that each cell is a single matrix product."""
    # Cells are centred on evenly spaced samples: k-means would bring back inexact sums.
    cells = max(int(2 * len(vectors) ** 0.5), CELLS_SEARCHED)
    centres = vectors[np.linspace(0, len(vectors) - 1, cells).astype(int)]
    visits = _all_pairs(queries, centres, CELLS_SEARCHED)[1]
    homes = visits[:, :1] if queries is vectors else _all_pairs(vectors, centres, 1)[1]

    cosines = np.full((len(queries), count), -1, np.float32)
    rows = np.zeros((len(queries), count), np.int32)
    for members, visitors in zip(_by_value(homes, cells), _by_value(visits, cells), strict=True):
        if len(members):
            new_cosines, new_rows = _all_pairs(queries[visitors], vectors[members], count)
            both = np.hstack([cosines[visitors], new_cosines])
            best = np.argsort(-both, axis=1, kind="stable")[:, :count]
            cosines[visitors] = np.take_along_axis(both, best, 1)
            rows[visitors] = np.take_along_axis(np.hstack([rows[visitors], members[new_rows]]), best, 1)
    return cosines, rows


def _by_value(table: NDArray[np.int32], values: int) -> list[Rows]:
    """For each value, the rows of `table` that hold it."""
    rows = np.argsort(table, axis=None, kind="stable")
    rows //= table.shape[1]
    return np.split(rows, np.cumsum(np.bincount(table.ravel(), minlength=values))[:-1])
