"""The `tune` and `compute` sections of params.yaml, and what a search finds."""

from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from tumorbench.records import Record


class Compute(Record):
    """Where runs execute. Changing it retrains nothing."""

    device: Annotated[str, Field(pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")] = "auto"
    threads: PositiveInt | Literal["auto"] = "auto"  # for each run; the count changes the last digits
    ray: str = "none"  # none, local, or a cluster's address

    @property
    def local_device(self) -> str:
        """With Ray, `device` describes the workers, and this machine may have no such device."""
        return self.device if self.ray == "none" else "auto"


class Tuning(Record):
    enabled: bool = False
    trials: PositiveInt = 20
    epochs: PositiveInt = 5
    seed: NonNegativeInt = 42


class Search(Record):
    """One fold's search."""

    best: dict[str, Any]
    trials: list[dict[str, Any]]


class Searches(Record):
    keys: list[str]  # of the jobs that made them
    folds: list[Search]
