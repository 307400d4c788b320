"""Read classes, splits and patients from the folders in which images lie."""

import posixpath
import re

import pandas as pd

from tumorbench.datasets.dataset import COLUMNS
from tumorbench.datasets.names import merge_labels, normalise_split
from tumorbench.errors import refuse

MASK_NAME = re.compile(r"(^|/)masks?/|[_-]mask\.\w+$", re.IGNORECASE)


def shared_folder(names: list[str]) -> str:
    """The folder that wraps all of `names`, with a final slash, or ""."""
    folder = posixpath.commonpath([posixpath.dirname(name) for name in names])
    return folder and f"{folder}/"


def table_from_folders(names: list[str]) -> pd.DataFrame:
    """Read `[split/]class/[patient/]file`, where the split may also come after the class."""
    table = pd.DataFrame([_place(name) for name in names], columns=COLUMNS)
    table["label"] = merge_labels(table["label"])
    if table["patient"].nunique() == 1:  # a folder such as `images` in every class
        table["patient"] = ""
    refuse(
        "These files look like masks. To use masks, list them in a manifest's mask column",
        [name for name in names if MASK_NAME.search(name)],
    )
    for column, kind in (("split", "train, val or test"), ("label", "class")):
        if (table[column] != "").any():
            refuse(
                f"Unlike the others, these images are in no {kind} folder. Move them into one, or away",
                list(table.loc[table[column] == "", "path"]),
            )
    return table


def _place(name: str) -> tuple[str, str, str, str, str]:
    folders, split = name.split("/")[:-1], ""
    for level, folder in enumerate(folders[:2]):
        if split := normalise_split(folder) or "":
            del folders[level]
            break
    label, patient, *_ = *folders, "", ""
    return name, label, patient, "", split
