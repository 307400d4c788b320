"""A study's split: each image's group, and its role in each fold."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tumorbench.arrays import Mask, Rows
from tumorbench.errors import UserError
from tumorbench.records import Record
from tumorbench.store.corrections import Corrections

Role = Literal["train", "val", "test"]
Roles = NDArray[np.str_]
EXCLUDED = "none"  # the role of a case that a correction takes out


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
    uncorrected: "Split | None" = None  # as it was drawn, if corrections have changed it since

    def corrected(self, corrections: Corrections) -> "Split":
        if not corrections:
            return self
        roles = self.roles.copy()
        roles[:, corrections.excluded] = EXCLUDED
        return replace(self, labels=corrections.relabelled(self.labels), roles=roles, uncorrected=self)

    @property
    def drawn(self) -> "Split":
        return self.uncorrected or self

    @property
    def included(self) -> Mask:
        return self.roles[0] != EXCLUDED

    def rows(self, fold: int, role: Role) -> Rows:
        return np.flatnonzero(self.roles[fold] == role)

    def held_out(self, fold: int) -> dict[Literal["test", "excluded"], Rows]:
        """A fold's test images, and any that corrections took out of them."""
        test = self.rows(fold, "test")
        excluded = np.setdiff1d(self.drawn.rows(fold, "test"), test)
        return {"test": test, "excluded": excluded} if len(excluded) else {"test": test}

    @property
    def tested(self) -> Mask:
        return np.any(self.roles == "test", axis=0)

    @property
    def seen(self) -> Mask:
        """The images that some fold trains or validates on."""
        return np.any(self.roles != "test", axis=0) & self.included

    @property
    def leaked(self) -> Mask:
        """The test images whose group has a training or validation image in the same fold."""
        by_fold = [
            test & np.isin(self.groups, self.groups[~test & self.included]) for test in self.roles == "test"
        ]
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


def require_usable(roles: Roles, labels: Rows, classes: list[str], cause: str) -> None:
    for fold in roles:
        if absent := [name for label, name in enumerate(classes) if label not in labels[fold == "train"]]:
            raise UserError(f"No training image is left for: {', '.join(absent)}.")
        if "val" not in fold or "test" not in fold:
            raise UserError(f"{cause}: none is left for validation or testing.")
