"""Which table in a folder, if any, is its manifest."""

import posixpath
from collections.abc import Iterable
from contextlib import suppress

import pandas as pd

from tumorbench.datasets.contents import Contents
from tumorbench.datasets.levels import folders_of
from tumorbench.datasets.listing import shared_folder
from tumorbench.datasets.manifest import MANIFEST_NAMES, folder_of, read_rows
from tumorbench.datasets.mask_files import masks_among
from tumorbench.datasets.named import name_files
from tumorbench.datasets.names import is_usual_class, merge_labels, normalise_label
from tumorbench.errors import UserError

UNLISTED = "not listed in the manifest"


def unlisted(contents: Contents, folder: str, met: list[str]) -> list[str]:
    """The images that are not among `met`, whose names are relative to the manifest's `folder`."""
    known = set(_from_top(folder, met))
    return [name for name in contents.images if name not in known]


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
    masks = set(masks_among(contents.images))
    scans = [name for name in contents.images if name not in masks]
    around_scans = shared_folder(scans)
    folders, splits = folders_of([name.removeprefix(around_scans) for name in scans])
    usable: list[str] = []
    doubtful: list[str] = []
    for name in contents.tables:
        with suppress(UserError):  # it is some other table
            rows = read_rows(contents.root / name)
            has_ids, has_labels = ((rows[column] != "").any() for column in ("patient", "label"))
            if not rows.attrs["has_path_column"] and (not has_labels or _are_classes(folders, rows["label"])):
                continue
            rows = _files(rows, name, contents)
            if rows.empty:
                continue
            named = {*rows["path"], *rows["mask"]}
            complete = has_labels and set(rows["path"]) - masks == set(scans) and masks <= named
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


def _files(rows: pd.DataFrame, table: str, contents: Contents) -> pd.DataFrame:
    """A row for each file, named as the folder names it."""
    files, folder = name_files(rows, folder_of(contents.root / table)).table, posixpath.dirname(table)
    return files.assign(path=_from_top(folder, files["path"]), mask=_from_top(folder, files["mask"]))


def _from_top(folder: str, names: Iterable[str]) -> list[str]:
    return [name and posixpath.normpath(posixpath.join(folder, name)) for name in names]


def _are_classes(folders: pd.DataFrame, labels: pd.Series) -> bool:
    """Whether the top folders give the classes already, so that a list of patients adds none."""
    top = set() if folders.empty else set(folders[0])
    return any(map(is_usual_class, top)) or (
        bool(top) and set(merge_labels(top)) <= set(merge_labels(labels))
    )


def _agrees_with_folders(rows: pd.DataFrame) -> bool:
    for path, label in set(zip(rows["path"].map(posixpath.dirname), rows["label"], strict=True)):
        classes = [normalise_label(folder) for folder in path.split("/") if is_usual_class(folder)]
        if classes and normalise_label(label) not in classes:
            return False
    return True
