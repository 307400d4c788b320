"""What a model learns from: pictures, slices whose class a mask gives, and bags of slices."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tumorbench.arrays import Mask, Rows
from tumorbench.errors import UserError
from tumorbench.models.scans import LEAST_LESION
from tumorbench.store.store import Store

NO_CLASS = -1  # the label of a clear slice in a study without a healthy class: it should favour none


class Examples(NamedTuple):
    rows: Rows  # of the store
    starts: Rows  # the first slice
    lengths: Rows  # more than 1 for a bag
    labels: Rows
    known: Mask  # whether its mask can be trusted, as can the empty one of a tumour-free slice


def list_examples(store: Store, rows: Rows, healthy: int | None) -> Examples:
    """A tumour's label is never given to a slice of a scan, unless the mask shows the tumour there."""
    if outlined := (store.is_scan & store.has_mask & (store.labels == healthy))[rows].sum():
        raise UserError(
            f"{outlined} scans of the healthy class have a mask that is not empty. A mask must outline the "
            "lesion alone, not the brain."
        )
    clear_label = NO_CLASS if healthy is None else healthy
    # Without masks, healthy scans are bags like the others, so that being in a bag tells nothing.
    by_slice = store.has_mask[rows].any()
    found = []
    for row in rows.tolist():
        start, stop, label = store.starts[row], store.starts[row + 1], store.labels[row]
        known = store.has_mask[row] or label == healthy
        if not (store.is_scan[row] and known and by_slice):
            found.append((row, start, stop - start, label, known))
            continue
        areas = store.areas[start:stop]
        for place, area in enumerate(areas, start):
            if not area or area >= LEAST_LESION * areas.max():
                found.append((row, place, 1, label if area else clear_label, True))
    return Examples._make(map(np.array, zip(*found, strict=True)))


def draw_weights(labels: Rows, groups: Rows, balance: float) -> NDArray[np.float64]:
    """How often each example is drawn in an epoch. Large groups give way to small ones of the same class."""
    _, member, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    _, kind, counts = np.unique(labels, return_inverse=True, return_counts=True)
    weights = sizes[member].astype(np.float64) ** -balance
    return weights * counts[kind] / np.bincount(kind, weights)[kind]


def clear_slices(examples: Examples, store: Store, healthy: int | None) -> Mask:
    is_clear = (examples.labels == healthy) | (examples.labels == NO_CLASS)
    return is_clear & store.is_scan[examples.rows] & (examples.lengths == 1)
