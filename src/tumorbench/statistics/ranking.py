"""How well a score puts one kind of case above another."""

import numpy as np

from tumorbench.arrays import Floats


def placements(higher: Floats, lower: Floats) -> Floats:
    """For each of `higher`, the share of `lower` that it exceeds, with ties as half."""
    ordered = np.sort(lower)
    return (ordered.searchsorted(higher, "left") + ordered.searchsorted(higher, "right")) / (2 * len(lower))


def auroc(higher: Floats, lower: Floats) -> float:
    """scikit-learn has this too, but importing it would add a second to every training stage."""
    return float(placements(higher, lower).mean())
