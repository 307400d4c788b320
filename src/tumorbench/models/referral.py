"""Calibrated probabilities, and the two reasons not to trust one: an unfamiliar picture and a close call."""

from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

from tumorbench.arrays import Floats, Mask, Rows
from tumorbench.models.settings import Rate, Weight
from tumorbench.records import Record

SHRINKAGE = 0.1


@dataclass(frozen=True)
class Predictions:
    """One row for each image."""

    probabilities: Floats
    calibrated: Floats
    unfamiliar: Mask
    close_call: Mask
    evidence: Floats

    @property
    def finite(self) -> Mask:
        """Where this is false, there is no answer."""
        return np.isfinite(self.calibrated.sum(axis=1))

    @property
    def log_probabilities(self) -> Floats:
        return np.log(self.probabilities.clip(min=1e-300))

    def __getitem__(self, rows: Rows) -> "Predictions":
        return Predictions(*(getattr(self, field.name)[rows] for field in fields(self)))

    @classmethod
    def joined(cls, parts: list["Predictions"]) -> "Predictions":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))


class Thresholds(Record):
    """All three are set on validation images."""

    temperature: Rate
    unfamiliar: Weight  # the largest familiar distance
    close_call: Weight  # the smallest margin that is not a close call

    def apply(self, logits: Floats, distances: Floats | None = None) -> Predictions:
        calibrated = calibrate(logits, self.temperature)
        return Predictions(
            probabilities=calibrate(logits, 1.0),
            calibrated=calibrated,
            unfamiliar=np.zeros(len(logits), bool) if distances is None else ~(distances <= self.unfamiliar),
            close_call=margin(calibrated) < self.close_call,
            evidence=logits[:, :0],
        )


def calibrate(logits: Floats, temperature: float) -> NDArray[np.float64]:
    scaled = logits.astype(np.float64) / temperature
    weights: NDArray[np.float64] = np.exp(scaled - scaled.max(1, keepdims=True))
    return weights / weights.sum(1, keepdims=True)


def margin(probabilities: Floats) -> Floats:
    """The lead of the likeliest class over the next."""
    return np.diff(np.sort(probabilities, 1)[:, -2:])[:, 0]


@dataclass(frozen=True)
class FeatureDistribution:
    """A Gaussian over the training images' features, for out-of-distribution scores. It holds no image."""

    mean: NDArray[np.float32]
    whitening: NDArray[np.float32]

    @classmethod
    def fit(cls, features: Floats) -> "FeatureDistribution":
        count, width = features.shape
        mean, spread = features.mean(0, dtype=np.float64), features.std(0, dtype=np.float64)
        spread += 0.1 * spread.sum() / max(width, 1) + 1e-6  # a dead channel must not weigh infinitely
        standard = (features - mean) / spread
        variances, axes = np.linalg.eigh(standard.T @ standard / count)
        whitening = axes / np.sqrt(variances.clip(0) + SHRINKAGE + width / count) / spread[:, None]
        return cls(mean.astype(np.float32), whitening.astype(np.float32))

    def distance(self, features: Floats) -> Floats:
        """The Mahalanobis distance from the training images."""
        return np.linalg.norm((features - self.mean) @ self.whitening, axis=1)
