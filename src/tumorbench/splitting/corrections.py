"""Read a user's table of corrections."""

from collections import defaultdict
from pathlib import Path

import pandas as pd

from tumorbench.datasets.dataset import Dataset
from tumorbench.datasets.identity import id_key
from tumorbench.datasets.locations import Finder
from tumorbench.datasets.manifest import read_table
from tumorbench.datasets.names import class_index
from tumorbench.errors import UserError, refuse
from tumorbench.spelling import spelling_key
from tumorbench.splitting.split import Split
from tumorbench.store.corrections import Corrections

EXCLUDE = "exclude"
FORM = f"Corrections have a path or a patient column, and a label column with a class or the word {EXCLUDE}."


def read_corrections(
    file: Path, dataset: Dataset, finder: Finder, patients: pd.Series, healthy_class: str
) -> Corrections:
    """`patients` has each image's id. A line for an image wins over one for its patient."""
    table, classes = read_table(file, labelled=True, form=FORM), dataset.classes
    of_patient, aliases = defaultdict(list), dataset.id_keys()
    for row, name in patients[patients != ""].items():
        for key in aliases.get(name, {id_key(name)}):
            of_patient[key].append(row)

    marks: dict[bool, dict[int, tuple[int, int | None]]] = {False: {}, True: {}}  # by whether a path is given
    faults: dict[int, str] = {}
    for line, path, patient, text in table[["path", "patient", "label"]].itertuples():
        try:
            label = None if spelling_key(text) in (EXCLUDE, "excluded") else class_index(text, classes)
            if not (rows := [finder.row(path)] if path else of_patient[id_key(patient)]):
                raise UserError(f"there is no patient {patient}" if patient else "no path or patient")
            for row in rows:
                first, earlier = marks[bool(path)].setdefault(row, (line, label))
                if earlier != label:
                    raise UserError(f"line {first} says otherwise of {path or patient}")
        except UserError as error:
            faults[line] = f"line {line}: {error}"
    refuse(f"{file} needs correcting. {FORM[:-1]}", list(faults.values()))

    given = dataset.table["label"].map(classes.index).to_numpy()
    final = {row: label for row, (_, label) in sorted((marks[False] | marks[True]).items())}
    labels = {row: label for row, label in final.items() if label is not None and label != given[row]}
    healthy = spelling_key(healthy_class)
    return Corrections(
        excluded=[row for row, label in final.items() if label is None],
        labels=labels,
        made_healthy=[row for row, label in labels.items() if spelling_key(classes[label]) == healthy],
    )


def correction_column(split: Split, classes: list[str]) -> list[str]:
    """For each image, its new label, the word that excludes it, or nothing."""
    changed = zip(split.included, split.labels, split.drawn.labels, strict=True)
    return [EXCLUDE if not kept else classes[new] if new != given else "" for kept, new, given in changed]
