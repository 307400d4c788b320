"""The columns of a manifest that a study is scored by, such as sex, age and scanner."""

import re

import pandas as pd

from tumorbench.datasets.dataset import Dataset
from tumorbench.datasets.names import merge_labels, without_placeholders
from tumorbench.errors import UserError, refuse
from tumorbench.records import Record
from tumorbench.spelling import spelling_key

NOT_STATED = "not stated"
AGE_BANDS = {
    18: "under 18",
    40: "18 to 39",
    60: "40 to 59",
    80: "60 to 79",
    130: "80 and over",
}  # by their limit
AGE_HEADING = re.compile(r"(patient'?s?)?age(at.*|(in)?\(?y(ears?|rs?)?\)?)?")
AGE = re.compile(r">?(\d+(?:[.,]\d+)?)\s*(\+|y|yrs?|years?)?", re.IGNORECASE)  # DICOM writes 045Y


class Subgroups(Record):
    columns: dict[str, list[str]]  # each image's subgroup

    @classmethod
    def of(cls, dataset: Dataset, names: list[str]) -> "Subgroups":
        headings = {spelling_key(heading): heading for heading in dataset.other_columns}
        if absent := [name for name in names if spelling_key(name) not in headings]:
            raise UserError(
                f"subgroups names {', '.join(absent)}, but only these further columns were read from "
                f"{dataset.method}: {', '.join(headings.values()) or 'none'}."
            )
        columns = {}
        for name in names:
            cells = dataset.other_columns[headings[spelling_key(name)]]
            cells = _filled(pd.Series(without_placeholders(cells)), dataset.table["patient"])
            values = (
                _age_bands(name, cells) if AGE_HEADING.fullmatch(spelling_key(name)) else merge_labels(cells)
            )
            columns[name] = [value or NOT_STATED for value in values]
        return cls(columns=columns)


def _filled(cells: pd.Series, patients: pd.Series) -> pd.Series:
    """A sheet often gives a patient's sex or age on one row only. It then holds for the blank ones."""
    stated = cells[(cells != "") & (patients != "")].groupby(patients)
    only_value = stated.first()[stated.nunique() == 1].to_dict()
    return pd.Series(
        [cell or only_value.get(patient, "") for cell, patient in zip(cells, patients, strict=True)]
    )


def _age_bands(name: str, cells: pd.Series) -> list[str]:
    """A column without a single plain age is taken to hold the user's own bands."""
    years = {text: float(age[1].replace(",", ".")) for text in set(cells) if (age := AGE.fullmatch(text))}
    others = set(cells) - years.keys() - {""}
    if all(text.endswith("+") or text.startswith(">") for text in years) and others:
        return list(cells)
    bands = {
        text: next((band for limit, band in AGE_BANDS.items() if age < limit), "")
        for text, age in years.items()
    }
    refuse(
        f"The column {name} must hold ages in years",
        sorted(others | {text for text in bands if not bands[text]}),
    )
    return [bands.get(text, "") for text in cells]
