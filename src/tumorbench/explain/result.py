"""The checks of one model's heat maps, as they are stored. docs/explanations.md defines the figures."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tumorbench.arrays import Pixels, Rows
from tumorbench.statistics.figures import Estimate, Figures

SMALL_SIDE = 56


class Localisation(Figures):
    images: int
    pointing: Estimate
    inside: Estimate
    dice: Estimate


class Faithfulness(Figures):
    images: int
    top: float
    random: float
    gain: Estimate


class MapMetrics(Figures):
    method: str
    chosen_by: str
    validation: dict[str, float]
    masked_images: int
    localisation: dict[str, dict[str, Localisation]]  # by map or control, then `all` or a class
    beats_controls: bool | None
    faithfulness: Faithfulness
    randomised_correlation: float
    cropped_lesions: dict[str, dict[str, float]]


class SmallMaps(NamedTuple):
    """Every test image's chosen map, for the review page."""

    rows: Rows
    slices: Rows  # of the store, on which the maps lie
    classes: Rows  # that they are for
    heat: Pixels

    def save(self, folder: Path) -> None:
        np.savez_compressed(folder / "maps.npz", **self._asdict())

    @classmethod
    def load(cls, folder: Path) -> "SmallMaps":
        with np.load(folder / "maps.npz") as arrays:
            return cls(**arrays)


@dataclass(frozen=True)
class Explanation:
    metrics: MapMetrics
    cases: pd.DataFrame  # the heat maps to show, one a row
    scores: pd.DataFrame  # a row for each masked test image and each map or control

    def save(self, folder: Path) -> None:
        self.metrics.save(folder / "explain.json")
        columns: dict[str, Any] = self.cases.to_dict("list")
        np.savez_compressed(folder / "cases.npz", **columns)
        self.scores.to_csv(folder / "localisation.csv", index=False, float_format="%.4f", lineterminator="\n")

    @classmethod
    def load(cls, folder: Path) -> "Explanation | None":
        if not (metrics := MapMetrics.load_if_made(folder / "explain.json")):
            return None
        with np.load(folder / "cases.npz") as arrays:
            cases = pd.DataFrame({name: list(values) for name, values in arrays.items()})
        return cls(metrics, cases, pd.read_csv(folder / "localisation.csv"))
