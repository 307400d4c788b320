"""Combine the figures of repeated runs."""

from statistics import fmean, stdev
from typing import Any

from tumorbench.evaluation.metrics import Figures


def average(repeats: list[Any]) -> Any:
    """The mean of each figure over the runs that define it. What all runs agree on stays as it is."""
    if isinstance(repeats[0], dict):
        return {key: average([repeat[key] for repeat in repeats]) for key in repeats[0]}
    defined = [repeat for repeat in repeats if repeat is not None]
    if all(repeat == defined[0] for repeat in defined):
        return defined[0] if defined else None
    return fmean(defined)


def spread(repeats: list[Figures], key: str) -> float | None:
    """The sample standard deviation of one figure, which a single run does not have."""
    defined = [repeat[key] for repeat in repeats if repeat[key] is not None]
    return stdev(defined) if len(defined) > 1 else None
