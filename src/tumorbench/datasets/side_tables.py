"""Which table in a folder, if any, is its manifest."""

import posixpath
from contextlib import suppress

import pandas as pd

from tumorbench.datasets.contents import Contents
from tumorbench.datasets.folders import shared_folder
from tumorbench.datasets.levels import folders_of
from tumorbench.datasets.manifest import MANIFEST_NAMES, read_rows
from tumorbench.datasets.mask_files import is_mask
from tumorbench.datasets.names import is_usual_class, normalise_label
from tumorbench.errors import UserError


def listed_by(table: str, contents: Contents) -> set[str]:
    """The files that a table in the folder lists, named as the folder names them."""
    rows = _rows(table, contents)
    return {*rows["path"], *rows["mask"]}


def manifest_among(contents: Contents) -> str | None:
    """The topmost table named manifest that has every image below it, or the only one, if it has most."""
    named = [name for name in contents.tables if posixpath.basename(name).lower() in MANIFEST_NAMES]
    for name in sorted(named, key=len):
        below = sum(
            image.startswith(name.removesuffix(posixpath.basename(name))) for image in contents.images
        )
        if below == len(contents.images) or (len(named) == 1 and below > len(contents.images) / 2):
            return name
    return None


def side_table(contents: Contents) -> str | None:
    """A table of any other name, if it adds ids or labels to what the folders say, and loses nothing."""
    if not contents.tables or not contents.images:
        return None
    wrapper = shared_folder(contents.images)
    masks = {name for name in contents.images if is_mask(name.removeprefix(wrapper))}
    scans = [name for name in contents.images if name not in masks] or contents.images
    around_scans = shared_folder(scans)
    folders, splits = folders_of([name.removeprefix(around_scans) for name in scans])
    usable: list[str] = []
    doubtful: list[str] = []
    for name in contents.tables:
        with suppress(UserError):  # it is some other table
            rows = _rows(name, contents)
            has_ids, has_labels = ((rows[column] != "").any() for column in ("patient", "label"))
            complete = has_labels and set(rows["path"]) == set(scans) and masks <= set(rows["mask"])
            keeps_split = (rows["split"] != "").any() or not any(splits)
            if has_ids or (has_labels and folders.empty):
                (usable if complete and keeps_split and _agrees_with_folders(rows) else doubtful).append(name)
    if len(usable) == 1:
        return usable[0]
    if names := usable + doubtful:
        raise UserError(
            f"{contents.root} holds {', '.join(names)}, with labels or patient ids, but not exactly one "
            "table that has every image with the class, mask and split that the folders give it. Name a "
            "table, or go by the folders alone:\n"
            f"  dvc exp run -S 'source=\"{contents.root / names[0]}\"'\n"
            "  dvc exp run -S layout=class    # or class/patient, and so on; the audit command takes --layout"
        )
    return None


def _rows(table: str, contents: Contents) -> pd.DataFrame:
    rows, folder = read_rows(contents.root / table), posixpath.dirname(table)
    for column in ("path", "mask"):
        rows[column] = [name and posixpath.normpath(posixpath.join(folder, name)) for name in rows[column]]
    return rows


def _agrees_with_folders(rows: pd.DataFrame) -> bool:
    for path, label in set(zip(rows["path"].map(posixpath.dirname), rows["label"], strict=True)):
        classes = [normalise_label(folder) for folder in path.split("/") if is_usual_class(folder)]
        if classes and normalise_label(label) not in classes:
            return False
    return True
