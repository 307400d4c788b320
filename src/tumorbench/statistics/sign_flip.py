"""A paired test in which each group of related images is one piece of evidence."""

import numpy as np

from tumorbench.arrays import Floats, Rows

LEVEL = 0.05
RESAMPLES = 9999


def sign_flip_test(differences: Floats, groups: Rows) -> float:
    """The two-sided p-value of there being no true difference.

    If there is none, each group's summed difference is as likely to have either sign. Copies of an image
    make their group's sum larger, but they cannot make it more than one coin toss.
    """
    sums = np.bincount(np.unique(groups, return_inverse=True)[1], differences)
    sums = sums[~np.isclose(sums, 0)]  # ties say nothing; without them, up to 13 groups are tested exactly
    if len(sums) < 2:
        return 1.0
    from scipy.stats import permutation_test  # slow to import, and a training stage often has no use for it

    test = permutation_test(
        (sums,), np.sum, permutation_type="samples", n_resamples=RESAMPLES, batch=1000, rng=0
    )
    return float(test.pvalue)


def leads(differences: Floats, groups: Rows) -> bool:
    """Whether the mean difference is above zero by more than chance."""
    return bool(differences.mean() > 0 and sign_flip_test(differences, groups) < LEVEL)
