"""A study's split: each image's group, and its role in each fold."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from tumorbench.arrays import Mask, Rows
from tumorbench.records import Record

Role = Literal["train", "val", "test"]


class SplitSummary(Record):
    format: int = 1
    kind: str  # grouped or published
    folds: int
    grouped_validation: bool
    has_reference: bool
    fingerprint: str  # equal for studies with the same data and split
    caveats: list[str]


@dataclass(frozen=True)
class Split:
    """Row i is row i of the dataset."""

    summary: SplitSummary
    labels: Rows  # indices into the sorted classes
    groups: Rows
    patient_known: Mask
    matched: Mask  # to a slice of the reference
    roles: np.ndarray  # folds x images

    def rows(self, fold: int, role: Role) -> Rows:
        return np.flatnonzero(self.roles[fold] == role)

    @property
    def tested(self) -> Mask:
        return np.any(self.roles == "test", axis=0)

    @property
    def seen(self) -> Mask:
        """The images that some fold trains or validates on."""
        return np.any(self.roles != "test", axis=0)

    @property
    def leaked(self) -> Mask:
        """The test images whose group has a training or validation image in the same fold."""
        by_fold = [test & np.isin(self.groups, self.groups[~test]) for test in self.roles == "test"]
        return np.any(by_fold, axis=0)

    def to_csv(self) -> bytes:
        table = pd.DataFrame(
            {
                "label": self.labels,
                "group": self.groups,
                "patient_known": self.patient_known,
                "matched": self.matched,
            }
            | {f"fold_{fold}": roles for fold, roles in enumerate(self.roles)}
        )
        return table.to_csv(index_label="row", lineterminator="\n").encode()

    def save(self, folder: Path) -> None:
        self.summary.save(folder / "split.json")
        (folder / "split.csv").write_bytes(self.to_csv())

    @classmethod
    def load(cls, folder: Path) -> "Split":
        summary, table = SplitSummary.load(folder / "split.json"), pd.read_csv(folder / "split.csv")
        columns = [table[name].to_numpy() for name in ("label", "group", "patient_known", "matched")]
        labels, groups, patient_known, matched = columns
        return cls(
            summary, labels, groups, patient_known, matched, table.filter(like="fold_").to_numpy(str).T
        )
