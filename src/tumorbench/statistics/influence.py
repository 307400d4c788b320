"""F1 and AUROC as means of a value for each image, so that they get intervals by group as accuracy does.

An image's pseudo-value is the figure plus that image's influence on it, by the delta method.
"""

import numpy as np

from tumorbench.arrays import Floats, Mask
from tumorbench.statistics.ranking import placements


def f1_pseudo_values(actual: Mask, called: Mask) -> Floats:
    hits, weights = 2.0 * (actual & called), actual.astype(float) + called
    f1 = hits.sum() / weights.sum()
    return f1 + (hits - f1 * weights) / weights.mean()


def auroc_pseudo_values(positive: Mask, scores: Floats) -> Floats:
    above = placements(scores[positive], scores[~positive])
    below = placements(-scores[~positive], -scores[positive])
    area, influence = above.mean(), np.empty(len(scores))
    influence[positive] = (above - area) / positive.mean()
    influence[~positive] = (below - area) / (~positive).mean()
    return area + influence
