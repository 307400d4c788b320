"""Nearest-neighbour search whose answer does not depend on the number of threads."""

import faiss
import numpy as np

from tumorbench.audit.thumbnails import Floats, Rows

LENGTH = 2048  # products of whole-number vectors this long stay under 2**24, so float32 sums are exact
ALL_PAIRS_BUDGET = 2e11  # multiplications; past this, search only the closest cells of an index
CELLS_SEARCHED = 12


def whole(vectors: Floats) -> Floats:
    """Scale each vector to LENGTH and round it. Zero vectors stay zero."""
    norms = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.ascontiguousarray(np.rint(vectors * (LENGTH / np.maximum(norms, 1e-9))), np.float32)


class Index:
    """Finds the stored vectors with the highest cosine to a query."""

    def __init__(self, vectors: Floats) -> None:
        vectors = whole(vectors)
        count, width = vectors.shape
        self._index: faiss.Index = faiss.IndexFlatIP(width)
        if count * count * width > ALL_PAIRS_BUDGET:
            # Cells are centred on evenly spaced samples: k-means would bring back inexact sums.
            cells = int(4 * count**0.5)
            self._centres = self._index
            self._centres.add(vectors[np.linspace(0, count - 1, cells).astype(int)])
            inverted = faiss.IndexIVFFlat(self._centres, width, cells, faiss.METRIC_INNER_PRODUCT)
            inverted.nprobe = CELLS_SEARCHED
            self._index = inverted
        self._index.add(vectors)

    def nearest(self, queries: Floats, count: int) -> tuple[Floats, Rows]:
        """Cosines and rows, both [query, count], best first. Places left unfilled have cosine -1."""
        products, rows = self._index.search(whole(queries), count)
        return np.where(rows < 0, np.float32(-1), products / np.float32(LENGTH**2)), np.maximum(rows, 0)
