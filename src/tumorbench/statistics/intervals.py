"""95% intervals for a share or a mean, with and without regard to groups of related images."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtri, stdtrit

from tumorbench.arrays import Floats, Mask
from tumorbench.statistics.influence import auroc_pseudo_values

QUANTILE = 0.975
NORMAL = float(ndtri(QUANTILE))
DRAWS = 2000
SEED = 0


@dataclass(frozen=True)
class _Mean:
    """The mean of values in 0..1."""

    value: float
    effective_size: float  # how many independent images would be as precise
    degrees_of_freedom: int


def wilson(successes: float, total: float) -> tuple[float, float]:
    """Wilson's interval, which takes every image for an independent case."""
    return _score_interval(successes / total, total, NORMAL) if total else (0.0, 1.0)


def cluster_interval(values: ArrayLike, groups: ArrayLike, floor: float = 0) -> tuple[float, float]:
    """An interval for the mean of per-image values, when the images of a group may rise and fall together.

    The cluster bootstrap gives an effective sample size, and that goes into Wilson's formula: plain
    percentiles cover only 80-90% when errors are rare or group sizes are skewed. The values can run from
    `floor` to 1: from 0 for a share, and from -1 for a difference. One group gives that whole range.
    """
    values = np.asarray(values, np.float64)
    mean = _estimate((values - floor) / (1 - floor), groups)
    if mean is None:
        return floor, 1.0
    if np.ptp(values) == 0:
        # No spread was seen, but some share of unseen groups may still lie anywhere in the range.
        unseen = wilson(0, mean.effective_size)[1]
        low, high = mean.value * (1 - unseen), mean.value + unseen * (1 - mean.value)
    else:
        critical = float(stdtrit(mean.degrees_of_freedom, QUANTILE))
        low, high = _score_interval(mean.value, mean.effective_size, critical)
    return floor + low * (1 - floor), floor + high * (1 - floor)


def auroc_interval(positive: Mask, scores: Floats, groups: ArrayLike) -> tuple[float, float]:
    """Obuchowski's variance for clustered cases gives an effective sample size, for Wilson's formula."""
    member = np.unique(np.asarray(groups), return_inverse=True)[1]
    fewest = min(len(set(member[positive])), len(set(member[~positive])))
    if fewest < 2:
        return 0.0, 1.0
    values = auroc_pseudo_values(positive, scores)
    area = round(float(values.mean()), 12)
    influence = (values - area) / len(values)
    sums = np.bincount(member, influence)
    variance = float(sums @ sums) * fewest / (fewest - 1)
    # Without any spread, as at an area of 1, each group of the rarer kind counts as one case.
    size = area * (1 - area) / variance if variance > 1e-12 else fewest
    return _score_interval(area, size, float(stdtrit(fewest - 1, QUANTILE)))


def _score_interval(share: float, total: float, critical: float) -> tuple[float, float]:
    shrinkage = critical**2 / total
    centre = (share + shrinkage / 2) / (1 + shrinkage)
    half = float(np.sqrt(shrinkage * share * (1 - share) + shrinkage**2 / 4)) / (1 + shrinkage)
    return 0.0 if share == 0 else float(centre - half), 1.0 if share == 1 else float(centre + half)


def _estimate(values: Floats, groups: ArrayLike) -> _Mean | None:
    _, member, sizes = np.unique(np.asarray(groups), return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        return None
    mean = float(values.mean())
    typical = float(sizes @ sizes / len(values))  # the size of a random image's group
    if np.ptp(values) == 0:  # nothing shows how alike a group's images are, so assume the worst
        return _Mean(mean, len(values) / typical, len(sizes) - 1)
    sums = np.bincount(member, values).astype(np.float64)
    # The bootstrap's variance hangs on the few largest groups. The correlation within groups, which
    # all of them help to estimate, steadies it and sets a floor under it.
    inflation = 1 + (typical - 1) * _correlation(values, sums, sizes, typical)
    expected = float(values.var()) / len(values) * inflation
    variance = max(expected, (expected + _bootstrap_variance(sums, sizes)) / 2)
    return _Mean(mean, mean * (1 - mean) / variance, len(sizes) - 1)


def _bootstrap_variance(sums: Floats, sizes: NDArray[np.intp]) -> float:
    """Resample whole groups. Groups with equal totals are interchangeable, so only their counts are drawn."""
    kinds, counts = np.unique(np.column_stack([sums, sizes]), axis=0, return_counts=True)
    drawn = np.random.default_rng(SEED).multinomial(len(sizes), counts / len(sizes), DRAWS) @ kinds
    return float(np.var(drawn[:, 0] / drawn[:, 1])) * len(sizes) / (len(sizes) - 1)


def _correlation(values: Floats, sums: Floats, sizes: NDArray[np.intp], typical: float) -> float:
    """The intraclass correlation, by one-way analysis of variance."""
    images, groups = len(values), len(sizes)
    if images == groups:
        return 0.0
    explained = float(sizes @ (sums / sizes - values.mean()) ** 2)
    between = explained / (groups - 1)
    within = max(float(values.var()) * images - explained, 0) / (images - groups)
    size = (images - typical) / (groups - 1)
    return max((between - within) / (between + (size - 1) * within), 0.0)
