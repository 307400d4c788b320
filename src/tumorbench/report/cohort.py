"""The study's patients: how they were split, one answer for each, and the scores of their subgroups."""

import numpy as np
import pandas as pd

from tumorbench.arrays import Mask, Rows
from tumorbench.datasets.subgroups import AGE_BANDS, NOT_STATED, Subgroups
from tumorbench.evaluation.scores import Scores
from tumorbench.splitting.split import Split
from tumorbench.statistics.figures import Estimate, Figures, Share

FEWEST = 5  # patients in a subgroup that is shown: fewer could be recognised, and say nothing


class Count(Figures):
    images: int
    patients: int  # known ones


class PatientScores(Figures):
    images: int
    patients: int
    accuracy: Share
    patient_accuracy: Estimate


class Part(Figures):
    """One column of the cohort table. A subgroup's count is None if it has too few patients to show."""

    all: Count
    classes: dict[str, Count]
    subgroups: dict[str, dict[str, Count | None]]


class Cohort:
    def __init__(self, split: Split, patient_ids: pd.Series, subgroups: Subgroups) -> None:
        self.split = split
        self.patients: Rows = pd.factorize(patient_ids.replace("", None))[0]  # -1 where unknown
        self.subgroups: dict[str, dict[str, Mask]] = {}  # by column and value; only those that may be shown
        for column, cells in subgroups.columns.items():
            values = np.array(cells)
            members = {value: values == value for value in sorted(set(cells), key=_reading_order)}
            self.subgroups[column] = {value: rows for value, rows in members.items() if self._is_large(rows)}

    def count(self, members: Mask) -> Count:
        return Count(images=members.sum(), patients=len(set(self.patients[members]) - {-1}))

    def parts(self, classes: list[str]) -> dict[str, Part]:
        """Everyone, and then the three roles or, under cross-validation, each fold's test images."""
        roles = self.split.roles
        parts = {"All": self.split.included}
        if len(roles) == 1:
            parts |= {
                "Training": roles[0] == "train",
                "Validation": roles[0] == "val",
                "Test": roles[0] == "test",
            }
        else:
            parts |= {f"Fold {fold}": own == "test" for fold, own in enumerate(roles)}
        return {name: self._part(members, classes) for name, members in parts.items()}

    def score(self, seeds: list[Scores], members: Mask) -> PatientScores:
        """The mean over seeds, on the test images among `members`."""
        return PatientScores.average([self._score(test.where(members[test.rows])) for test in seeds])

    def by_subgroup(self, seeds: list[Scores]) -> dict[str, dict[str, PatientScores]]:
        tested = self.split.tested
        return {
            column: {
                value: self.score(seeds, rows)
                for value, rows in values.items()
                if self._is_large(rows & tested)
            }
            for column, values in self.subgroups.items()
        }

    def _score(self, test: Scores) -> PatientScores:
        # A patient whose images have several labels is answered once for each, and still counts as one.
        answers = test.by_patient(self.patients)
        patients = answers.table.assign(right=answers.correct).groupby(["row", "group"])["right"].mean()
        groups = patients.index.get_level_values("group").to_numpy()
        return PatientScores(
            images=len(test),
            patients=len(patients),
            accuracy=Share.of(test.correct, test.groups),
            patient_accuracy=Estimate.of_mean(patients.to_numpy(float), groups)
            if len(patients)
            else Estimate(),
        )

    def _part(self, members: Mask, classes: list[str]) -> Part:
        def shown(rows: Mask) -> Count | None:
            return self.count(rows) if self._is_large(rows) or not rows.any() else None

        return Part(
            all=self.count(members),
            classes={
                name: self.count(members & (self.split.labels == index)) for index, name in enumerate(classes)
            },
            subgroups={
                column: {value: shown(members & rows) for value, rows in values.items()}
                for column, values in self.subgroups.items()
            },
        )

    def _is_large(self, members: Mask) -> bool:
        """Where the patient is unknown, each group without a known one counts as a patient."""
        known, groups = members & (self.patients >= 0), self.split.groups
        return self.count(members).patients + len(set(groups[members]) - set(groups[known])) >= FEWEST


def _reading_order(value: str) -> tuple[bool, int, str]:
    bands = list(AGE_BANDS.values())
    return value == NOT_STATED, bands.index(value) if value in bands else 0, value
