"""Which models differ by more than chance, judged on the images that both were tested on."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests

from tumorbench.arrays import Floats, Mask, Rows
from tumorbench.statistics.figures import Estimate, Figures
from tumorbench.statistics.intervals import cluster_interval
from tumorbench.statistics.sign_flip import LEVEL, sign_flip_test


class Pair(Figures):
    first: str
    second: str
    difference: Estimate  # in accuracy, the first's less the second's
    only_first: int  # images that the first gets right and the second wrong
    only_second: int
    sign_flip_p: float
    mcnemar_p: float
    sign_flip_p_holm: float = 1.0
    mcnemar_p_holm: float = 1.0
    distinct: bool = False


def compare_pairs(correct: Mapping[str, Mask], groups: Rows) -> list[Pair]:
    """Test every pair of models, given each one's seeds x images of right answers.

    The sign-flip test uses each image's mean over seeds, and gives the verdict. McNemar's exact test needs
    one answer an image, so it uses the first seed; it ignores groups, and is there for comparison.
    """
    pairs = []
    for (first, ours), (second, theirs) in combinations(correct.items(), 2):
        differences = ours.mean(0) - theirs.mean(0)
        only_first, only_second = (ours[0] & ~theirs[0]).sum(), (theirs[0] & ~ours[0]).sum()
        pairs.append(
            Pair(
                first=first,
                second=second,
                difference=_mean_difference(differences, groups),
                only_first=only_first,
                only_second=only_second,
                sign_flip_p=sign_flip_test(differences, groups),
                mcnemar_p=mcnemar([[0, only_first], [only_second, 0]]).pvalue,
            )
        )
    by_group, by_image = (
        _holm([pair.sign_flip_p for pair in pairs]),
        _holm([pair.mcnemar_p for pair in pairs]),
    )
    return [
        pair.model_copy(update={"sign_flip_p_holm": ours, "mcnemar_p_holm": theirs, "distinct": ours < LEVEL})
        for pair, ours, theirs in zip(pairs, by_group, by_image, strict=True)
    ]


def _holm(p_values: list[float]) -> list[float]:
    return multipletests(p_values, method="holm")[1].tolist() if p_values else []


def _mean_difference(differences: Floats, groups: Rows) -> Estimate:
    """The continuity correction is one group of average size, so that copies cannot shrink it."""
    low, high = cluster_interval(differences, groups, floor=-1)
    correction = 1 / len(np.unique(groups))
    return Estimate(value=differences.mean(), low=max(low - correction, -1), high=min(high + correction, 1))
