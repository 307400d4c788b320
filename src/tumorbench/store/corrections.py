"""A user's corrections, by row. They apply after the split, and leave the stored files as they are."""

from pydantic import Field

from tumorbench.arrays import Mask, Rows
from tumorbench.records import Record


class Corrections(Record):
    format: int = 1
    excluded: list[int] = Field(default_factory=list)
    labels: dict[int, int] = Field(default_factory=dict)  # the new ones
    made_healthy: list[int] = Field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.excluded or self.labels)

    def relabelled(self, labels: Rows) -> Rows:
        labels = labels.copy()
        labels[list(self.labels)] = list(self.labels.values())
        return labels

    def among(self, chosen: Mask) -> "Corrections":
        return Corrections(
            excluded=[row for row in self.excluded if chosen[row]],
            labels={row: label for row, label in self.labels.items() if chosen[row]},
            made_healthy=[row for row in self.made_healthy if chosen[row]],
        )


NO_CORRECTIONS = Corrections()
