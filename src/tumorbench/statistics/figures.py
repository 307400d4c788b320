"""Typed figures: estimates with their intervals, and their mean over repeated runs."""

from collections.abc import Sequence
from statistics import fmean, stdev
from typing import Any, Self

from pydantic import SerializerFunctionWrapHandler, model_serializer, model_validator

from tumorbench.arrays import Floats, Mask, Rows
from tumorbench.records import Record
from tumorbench.statistics.intervals import auroc_interval, cluster_interval, wilson
from tumorbench.statistics.ranking import auroc


class Estimate(Record):
    """A mean with its 95% interval by groups. All are None when there is no image."""

    value: float | None = None
    low: float | None = None
    high: float | None = None

    @classmethod
    def of_mean(cls, values: Floats, groups: Rows, floor: float = 0) -> Self:
        low, high = cluster_interval(values, groups, floor)
        return cls(value=values.mean(), low=low, high=high)

    @classmethod
    def of_auroc(cls, positive: Mask, scores: Floats, groups: Rows) -> Self:
        if positive.all() or not positive.any():
            return cls()
        low, high = auroc_interval(positive, scores, groups)
        return cls(value=auroc(scores[positive], scores[~positive]), low=low, high=high)


class Share(Estimate):
    wilson_low: float | None = None
    wilson_high: float | None = None

    @classmethod
    def of(cls, hits: Mask, groups: Rows) -> Self:
        if not len(hits):
            return cls()
        low, high = wilson(int(hits.sum()), len(hits))
        return cls(**dict(Estimate.of_mean(hits.astype(float), groups)), wilson_low=low, wilson_high=high)


class Figures(Record):
    """In a file, an estimate lies flat, as DVC compares it: `accuracy`, `accuracy_low`, `accuracy_high`."""

    @model_serializer(mode="wrap")
    def _flatten(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        flat: dict[str, Any] = {}
        for name, content in dump(self).items():
            is_estimate = isinstance(getattr(self, name), Estimate)
            flat |= {_key(name, end): content[end] for end in content} if is_estimate else {name: content}
        return flat

    @model_validator(mode="before")
    @classmethod
    def _gather(cls, flat: dict[str, Any]) -> dict[str, Any]:
        content = dict(flat)
        for name, field in cls.model_fields.items():
            if field.annotation in (Estimate, Share) and _key(name, "low") in content:
                content[name] = {end: content.pop(_key(name, end)) for end in field.annotation.model_fields}
        return content

    @classmethod
    def average(cls, repeats: Sequence[Self]) -> Self:
        """The mean of each figure over the runs that define it. What all runs agree on stays as it is."""
        return cls.model_validate(_average([repeat.model_dump() for repeat in repeats]))


def _key(name: str, end: str) -> str:
    return name if end == "value" else f"{name}_{end}"


def _average(repeats: list[Any]) -> Any:
    if isinstance(repeats[0], dict):
        return {key: _average([repeat[key] for repeat in repeats]) for key in repeats[0]}
    defined = [repeat for repeat in repeats if repeat is not None]
    if all(repeat == defined[0] for repeat in defined):
        return defined[0] if defined else None
    return fmean(defined)


def mean_of(values: list[float | None]) -> float | None:
    """Of those that are defined."""
    defined = [value for value in values if value is not None]
    return fmean(defined) if defined else None


def spread(values: list[float | None]) -> float | None:
    """The sample standard deviation of one figure, which a single run does not have."""
    defined = [value for value in values if value is not None]
    return stdev(defined) if len(defined) > 1 else None
