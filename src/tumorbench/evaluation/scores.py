"""A model's answers for held-out images. Every metric, test and chart is computed from them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from tumorbench.arrays import Mask, Rows
from tumorbench.errors import UserError
from tumorbench.models.card import Card, History
from tumorbench.models.referral import Predictions
from tumorbench.models.run import Run
from tumorbench.records import Record

# Besides images: test images that corrections took out, the test scans' slices whose class is known, and the
# two sides of the shortcut check.
Role = Literal["val", "test", "external", "excluded", "slice", "erased", "control"]
EVIDENCE = ["evidence_magnitude", "evidence_outside", "evidence_positive"]


class FittedRun(Record):
    """How the model of one fold was trained."""

    run: Run
    best_epoch: int
    used_masks: bool
    temperature: float
    history: History

    @classmethod
    def of(cls, card: Card, history: History) -> Self:
        kept = card.model_dump(include={"run", "used_masks", "best_epoch"})
        return cls(**kept, temperature=card.thresholds.temperature, history=history)


class _Runs(Record):
    format: int = 2
    runs: list[FittedRun]


def answer_columns(found: Predictions) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    for prefix, values in (("p", found.probabilities), ("q", found.calibrated)):
        columns |= {f"{prefix}_{index}": column for index, column in enumerate(values.T)}
    columns |= {"unfamiliar": found.unfamiliar, "close_call": found.close_call}
    return columns | dict(zip(EVIDENCE, found.evidence.T, strict=False))


@dataclass(frozen=True)
class Scores:
    """One row for each image, role and fold."""

    table: pd.DataFrame
    runs: list[FittedRun]

    @classmethod
    def of_images(
        cls, found: Predictions, fold: int, role: Role, rows: Rows, groups: Rows, labels: Rows, slices: Rows
    ) -> "Scores":
        """`groups` has an entry for every row of the store, and the others have one for each of `rows`."""
        if not found.finite.all():
            raise UserError(
                f"The model's output is not finite for {(~found.finite).sum()} {role} images. Retrain it."
            )
        columns: dict[str, Any] = {"fold": fold, "role": role, "row": rows}
        columns |= {"group": groups[rows], "label": labels, "slice": slices}
        return cls(pd.DataFrame(columns | answer_columns(found)), [])

    @classmethod
    def joined(cls, parts: Iterable["Scores"], runs: Iterable[FittedRun] = ()) -> "Scores":
        return cls(pd.concat(part.table for part in parts), list(runs))

    def save(self, folder: Path) -> None:
        _Runs(runs=self.runs).save(folder / "runs.json")
        self.table.to_csv(folder / "scores.csv", index=False, float_format="%.8g", lineterminator="\n")

    @classmethod
    def load(cls, folder: Path) -> "Scores":
        """Sorted by image, so that every model's test scores line up."""
        runs = _Runs.load(folder / "runs.json").runs
        return cls(pd.read_csv(folder / "scores.csv").sort_values(["row", "fold"]), runs)

    def __len__(self) -> int:
        return len(self.table)

    def where(self, chosen: Mask) -> "Scores":
        return Scores(self.table[chosen], self.runs)

    def of(self, role: Role) -> "Scores":
        return self.where(self.table["role"] == role)

    def as_drawn(self, labels: Rows) -> "Scores":
        """The test images before any was excluded, with these labels of the store's rows."""
        table = self.table[self.table["role"].isin(["test", "excluded"])]
        return Scores(table.assign(label=labels[table["row"]]), self.runs)

    def by_patient(self, patients: Rows) -> "Scores":
        """One answer for each known patient and label: the mean of those images' calibrated probabilities.

        `patients` numbers each row of the store, with -1 where unknown. The result's rows are those numbers.
        """
        table = self.table.assign(row=patients[self.rows]).query("row >= 0")
        means = table.groupby(["row", "label", "group"])[list(table.filter(regex="^q_"))].mean()
        both = pd.concat([means.rename(columns=lambda name: f"p{name[1:]}"), means], axis=1)
        return Scores(both.reset_index().assign(unfamiliar=False, close_call=False), self.runs)

    def by_fold(self) -> list["Scores"]:
        return [Scores(part, self.runs) for _, part in self.table.groupby("fold")]

    @property
    def rows(self) -> Rows:
        return self.table["row"].to_numpy(np.int64)

    @property
    def deciding(self) -> Rows:
        """The slice of the store behind each answer. Format 1 had pictures alone."""
        return self.table.get("slice", self.table["row"]).to_numpy(np.int64)

    @property
    def labels(self) -> Rows:
        return self.table["label"].to_numpy(np.int64)

    @property
    def groups(self) -> Rows:
        return self.table["group"].to_numpy(np.int64)

    @cached_property
    def predictions(self) -> Predictions:
        return Predictions(
            probabilities=self.table.filter(regex="^p_").to_numpy(np.float64),
            calibrated=self.table.filter(regex="^q_").to_numpy(np.float64),
            unfamiliar=self.table["unfamiliar"].to_numpy(bool),
            close_call=self.table["close_call"].to_numpy(bool),
            evidence=self.table.reindex(columns=EVIDENCE).dropna().to_numpy(np.float64),
        )

    @property
    def predicted(self) -> Rows:
        return self.predictions.probabilities.argmax(1)

    @property
    def correct(self) -> Mask:
        return self.predicted == self.labels
