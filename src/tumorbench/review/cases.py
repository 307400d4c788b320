"""One table of a study's images: who they are, their labels, each model's answer, and the doubt."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from tumorbench.arrays import Floats, Rows
from tumorbench.datasets.locations import Locations
from tumorbench.evaluation.scores import Scores
from tumorbench.files import write_csv
from tumorbench.paths import ENSEMBLE
from tumorbench.report.results import Results
from tumorbench.review.doubt import doubt, labels_of_copies
from tumorbench.splitting.corrections import correction_column


class Verdicts(NamedTuple):
    classes: Rows  # -1 for an image that was not held out
    confidence: Floats | None  # None if the model names only the class


class Cases:
    """`table` has every image. `order` is the tested ones, the most doubtful first, and then the excluded."""

    def __init__(self, study: Results, locations: Locations) -> None:
        split, audit, classes = study.split, study.audit, np.array(study.store.classes, object)
        drawn, patients = split.drawn, study.cohort.patients
        self.study = study
        # Where the patient is unknown, the group stands in.
        self.people: Rows = np.where(patients >= 0, patients, patients.max() + 1 + split.groups)
        chances = {name: list(map(self._by_row, results.scores)) for name, results in study.models.items()}
        self.answers = {name: self._answers(name, seeds[0]) for name, seeds in chances.items()}
        copies = labels_of_copies(audit.links, split.labels, split.included)
        theirs = audit.images["reference_label"].where(lambda own: own != classes[split.labels], "")
        disputes = [np.array(list(map(bool, copies))), (theirs != "").to_numpy()]

        judges = [name for name in study.models if name not in (ENSEMBLE, "notumor")] or list(study.models)
        mean = np.mean([seed for name in judges for seed in chances[name]], axis=0)
        tested, doubts = np.flatnonzero(split.tested), np.full(len(patients), np.nan)
        doubts[tested] = doubt(
            mean[tested], split.labels[tested], self.people[tested], [one[tested] for one in disputes]
        )
        ranked = tested[np.argsort(-doubts[tested], kind="stable")]
        self.order: Rows = np.r_[ranked, np.flatnonzero(drawn.tested & ~split.tested)]

        columns = {
            "image": np.arange(len(patients)),
            "path": locations.real(locations.paths),
            "patient": audit.images["patient"],
            "group": [f"group-{group}" for group in split.groups],
            "fold": (drawn.roles == "test").argmax(0),
            "label": classes[drawn.labels],
            "correction": correction_column(split, study.store.classes),
            "doubt": doubts,
            "copy_label": [" / ".join(classes[own]) for own in copies],
            "reference_label": theirs,
        }
        for name, answers in self.answers.items():
            columns[f"answer_{name}"] = np.where(answers.classes < 0, "", classes[answers.classes])
            if answers.confidence is not None:
                columns[f"confidence_{name}"] = answers.confidence
        subgroups = {name: values for name, values in study.subgroups.columns.items() if name not in columns}
        self.table = pd.DataFrame(columns | subgroups).drop(columns=["fold"] if len(split.roles) == 1 else [])

    def _answers(self, model: str, chances: Floats) -> Verdicts:
        classes = np.where(np.isnan(chances[:, 0]), -1, chances.argmax(1))
        return Verdicts(classes, chances.max(1) if self.study.models[model].run.gives_probabilities else None)

    def _by_row(self, scores: Scores) -> Floats:
        """Calibrated probabilities, which are NaN for an image that was not held out."""
        held_out = scores.as_drawn(self.study.split.labels)
        chances = np.full((len(self.people), len(self.study.store.classes)), np.nan)
        chances[held_out.rows] = held_out.predictions.calibrated
        return chances

    def save(self, file: Path) -> None:
        write_csv(file, self.table.iloc[self.order], float_format="%.4f")
