"""A model's answer for a picture, a scan or one of its slices."""

from dataclasses import dataclass, field

from tumorbench.arrays import Mask, Pixels
from tumorbench.formats.grid import Grid


@dataclass(frozen=True)
class Prediction:
    """docs/using-a-model.md explains `status`. Unfamiliar, unreliable and error have no `label`."""

    file: str
    slice: int | None
    status: str
    label: str | None = None
    probabilities: dict[str, float] = field(default_factory=dict)  # calibrated
    error: str | None = None
    series: str | None = None  # its description
    position: float | None = None  # of a slice, in millimetres
    deciding_slices: tuple[int, ...] = ()  # of a scan
    note: str | None = None  # why a scan's answer deserves less trust
    overlay: Pixels | None = field(default=None, repr=False)  # RGB, at the original size
    outline: Mask | None = field(default=None, repr=False)  # of the lesion, in a picture or in upright slices
    grid: Grid | None = field(default=None, repr=False)  # on which a scan's outline lies

    @classmethod
    def failed(cls, file: object, error: object) -> "Prediction":
        return cls(str(file), None, "error", error=str(error))
