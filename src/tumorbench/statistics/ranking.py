"""How well a score puts one kind of case above another."""

import numpy as np

from tumorbench.arrays import Floats


def auroc(higher: Floats, lower: Floats) -> float:
    """The chance that one of `higher` exceeds one of `lower`, with ties as half.

    scikit-learn has this too, but importing it would add a second to every training stage.
    """
    ordered = np.sort(lower)
    below = ordered.searchsorted(higher, "left") + ordered.searchsorted(higher, "right")
    return float(below.mean() / (2 * len(lower)))
