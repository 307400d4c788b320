"""Read a manifest: a table of images with their labels, patients, masks and splits."""

import posixpath
import re
from collections.abc import Iterator
from pathlib import Path
from typing import cast

import pandas as pd

from tumorbench.datasets.dataset import COLUMNS
from tumorbench.datasets.names import merge_labels, normalise_split, without_placeholders
from tumorbench.datasets.tables import TABLES, read_lines
from tumorbench.errors import UserError, refuse, warn
from tumorbench.formats.images import File
from tumorbench.spelling import spelling_key

MANIFEST = "manifest.csv"
SUFFIXES = (*TABLES, ".txt")
MANIFEST_NAMES = [f"manifest{suffix}" for suffix in SUFFIXES]
SYNONYMS = {
    "path": "imagepath filepath relativepath file filename imagefile imagename image",
    "label": "class classname diagnosis category tumortype tumourtype",
    "mask": "maskpath maskfile maskname",
    "split": "subset partition",
}
HEADINGS = {heading: column for column, others in SYNONYMS.items() for heading in (column, *others.split())}
PATIENT_HEADING = re.compile(
    r"(patient'?s?|pat|pt|subject|participant|case)(id|no|nr|number|name|code)?|pid|mrn|"
    r"(medicalrecord|hospital|nhs)(no|number)"
)
FORM = "A manifest has the columns path and label and, optionally, patient, mask and split."


def is_manifest(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and not path.is_dir()


def folder_of(manifest: File) -> File:
    return cast(File, manifest.parent)  # the stubs do not know that a zip entry's parent is one too


def read_manifest(file: File) -> pd.DataFrame:
    """The table of a manifest, in its order. Refuses with every fault that it has, by line."""
    table = read_rows(file, required=("path", "label"))
    table["label"] = merge_labels(without_placeholders(table["label"]))
    typed_splits = table["split"]
    table["split"] = [normalise_split(text) or text for text in typed_splits]
    repeated = table.duplicated(COLUMNS)
    warn(f"{file} repeats rows, which count once. Lines", [str(line) for line in table.index[repeated]])
    table = table[~repeated]
    faults = sorted([*_faults_in_cells(table), *_missing_files(table, folder_of(file))])
    refuse(f"{file} needs correcting", [f"line {line}: {fault}" for line, fault in faults])
    return table.reset_index(drop=True)


def id_columns(table: pd.DataFrame, file: File) -> dict[str, list[str]]:
    """Every column of patient ids. If there is none, one that may hold them must not be passed over."""
    others = table.drop(columns=COLUMNS)
    further = [heading for heading in others if PATIENT_HEADING.fullmatch(spelling_key(heading))]
    if not table.attrs["has_patient_column"]:
        refuse(
            f"{file} has no patient column, but these may hold ids. Rename one to patient, or add an empty "
            "patient column",
            [
                heading
                for heading, cells in others.items()
                if re.search(r"(?<![a-zA-Z])id$|I[dD]$", heading)
                and table["label"].nunique() < cells.nunique() < len(cells)
            ],
        )
    return {"the manifest": list(table["patient"])} | {
        f"its column {name}": list(others[name]) for name in further
    }


def read_rows(file: File, required: tuple[str, ...] = ("path",)) -> pd.DataFrame:
    """COLUMNS and then any others, as trimmed text, indexed by line number, with paths in one form."""
    rows = read_lines(file, lambda cell: HEADINGS.get(spelling_key(cell)) == "path")
    if not rows:
        raise UserError(f"{file} has no column named path. {FORM}")
    header = rows.pop(min(rows))
    positions = _find_columns(file, header, required)
    rows = {line: row for line, row in rows.items() if any(row) and row != header}
    if not rows:
        raise UserError(f"{file} lists no images.")
    refuse(
        f"{file} has more cells than headings. Put quotes around any cell that holds the separator",
        [f"line {line}" for line, row in rows.items() if any(row[len(header) :])],
    )
    cells = {
        column: [row[position] if position < len(row) else "" for row in rows.values()]
        for column, position in positions.items()
    }
    table = pd.DataFrame(cells, index=list(rows)).reindex(
        columns=[*dict.fromkeys([*COLUMNS, *cells])], fill_value=""
    )
    table.attrs["has_patient_column"] = "patient" in positions
    for column in ("path", "mask"):
        table[column] = [name and posixpath.normpath(name.replace("\\", "/")) for name in table[column]]
    return table


def _find_columns(file: File, header: list[str], required: tuple[str, ...]) -> dict[str, int]:
    """A column's own name wins over a synonym."""
    keys, positions = [spelling_key(cell) for cell in header], {}
    for column in COLUMNS:
        found = [place for place, key in enumerate(keys) if key == column]
        found = found or [place for place, key in enumerate(keys) if HEADINGS.get(key) == column]
        if column == "patient":  # any further ones stay among the other columns, and are joined with it
            found = (found or [place for place, key in enumerate(keys) if PATIENT_HEADING.fullmatch(key)])[:1]
        if len(found) > 1:
            names = " and ".join(header[place] for place in found)
            raise UserError(f"{file} has more than one {column} column: {names}. Name just one {column}.")
        if found:
            positions[column] = found[0]
        elif column in required:
            raise UserError(f"{file} has no column named {column}. {FORM}")
    for place, (cell, key) in enumerate(zip(header, keys, strict=True)):
        if key and key not in COLUMNS and place not in positions.values():
            positions.setdefault(cell, place)
    return positions


def _faults_in_cells(table: pd.DataFrame) -> Iterator[tuple[int, str]]:
    for line in table.index[table["path"] == ""]:
        yield line, "no path"
    named = table[table["path"] != ""]
    for column in ("label", "split"):
        if (named[column] != "").any():
            for line, path in named.loc[named[column] == "", "path"].items():
                yield line, f"{path} has no {column}, though other rows have one"
    for line, split in named.loc[~named["split"].isin(["train", "val", "test", ""]), "split"].items():
        yield line, f"the split is {split!r}; write train, val or test"
    for line, patient in named.loc[named["patient"].str.fullmatch(r"\d[.,]\d+E\+\d+"), "patient"].items():
        yield (
            line,
            f"a spreadsheet has rounded the id to {patient}; format the column as text, and enter it again",
        )
    for path, rows in named[named.duplicated("path", keep=False)].groupby("path"):
        column = next(column for column in COLUMNS if rows[column].nunique() > 1)
        values = " and ".join(f"{value!r} (line {line})" for line, value in rows[column].items())
        yield rows.index[0], f"{path} is listed with more than one {column}: {values}"


def _missing_files(table: pd.DataFrame, root: File) -> Iterator[tuple[int, str]]:
    for column in ("path", "mask"):
        for line, name in table[column].items():
            if name and not _is_file(root / name):
                yield line, f"there is no file {name} (paths are relative to the manifest)"


def _is_file(file: File) -> bool:
    try:
        return file.is_file()
    except OSError:  # such as a name that is too long
        return False
