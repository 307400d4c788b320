"""Read a manifest CSV, as people and spreadsheets write it."""

import csv
import posixpath
from collections.abc import Iterator
from pathlib import Path
from typing import cast

import pandas as pd

from tumorbench.datasets.dataset import COLUMNS
from tumorbench.datasets.listing import READ_ERRORS
from tumorbench.datasets.names import merge_labels, normalise_split, spelling_key
from tumorbench.errors import UserError, refuse, warn
from tumorbench.formats.images import File

MANIFEST = "manifest.csv"
HEADINGS = {name: name for name in COLUMNS} | {
    "patientid": "patient",
    "maskpath": "mask",
    "imagepath": "path",
}
FORM = "A manifest has the columns path and label and, optionally, patient, mask and split."


def is_manifest(path: Path) -> bool:
    return path.suffix.lower() in (".csv", ".tsv") and not path.is_dir()


def folder_of(manifest: File) -> File:
    return cast(File, manifest.parent)  # the stubs do not know that a zip entry's parent is one too


def read_manifest(file: File) -> pd.DataFrame:
    """The table of a manifest, in its order. Refuses with every fault that it has, by line."""
    table = read_rows(file, required=("path", "label"))
    table["label"] = merge_labels(table["label"])
    typed_splits = table["split"]
    table["split"] = [normalise_split(text) or text for text in typed_splits]
    repeated = table.duplicated()
    warn(f"{file} repeats rows, which count once. Lines", [str(line) for line in table.index[repeated]])
    table = table[~repeated]
    faults = sorted([*_faults_in_cells(table), *_missing_files(table, folder_of(file))])
    refuse(f"{file} needs correcting", [f"line {line}: {fault}" for line, fault in faults])
    return table.reset_index(drop=True)


def read_rows(file: File, required: tuple[str, ...] = ("path",)) -> pd.DataFrame:
    """COLUMNS as trimmed text, indexed by line number, with paths in one form."""
    try:
        with file.open(encoding="utf-8-sig", newline="") as stream:
            lines = list(stream)
        start, delimiter = _find_header(file, lines)
        reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
        rows = {line: [cell.strip() for cell in row] for line, row in enumerate(reader, start + 1)}
    except UnicodeDecodeError as error:
        raise UserError(f'{file} is not UTF-8 text. In Excel, save it as "CSV UTF-8".') from error
    except csv.Error as error:
        raise UserError(f"{file} is not valid CSV ({error}). Look for an unmatched quote.") from error
    except READ_ERRORS as error:
        raise UserError(f"{file} cannot be read: {error}") from error

    header = rows.pop(min(rows))
    positions = _find_columns(file, header, required)
    rows = {line: row for line, row in rows.items() if any(row) and row != header}
    if not rows:
        raise UserError(f"{file} lists no images.")
    refuse(
        f"{file} has more cells than headings. Put quotes around any cell that holds {delimiter!r}",
        [f"line {line}" for line, row in rows.items() if any(row[len(header) :])],
    )
    cells = {
        column: [row[position] if position < len(row) else "" for row in rows.values()]
        for column, position in positions.items()
    }
    table = pd.DataFrame(cells, index=list(rows)).reindex(columns=COLUMNS, fill_value="")
    for column in ("path", "mask"):
        table[column] = [name and posixpath.normpath(name.replace("\\", "/")) for name in table[column]]
    return table


def _find_header(file: File, lines: list[str]) -> tuple[int, str]:
    """The first line with a `path` heading, below any title, and the delimiter that it uses."""
    for number, line in enumerate(lines[:20]):
        for delimiter in ",;\t":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            if any(HEADINGS.get(spelling_key(cell)) == "path" for cell in cells):
                return number, delimiter
    raise UserError(f"{file} has no column named path. {FORM}")


def _find_columns(file: File, header: list[str], required: tuple[str, ...]) -> dict[str, int]:
    columns = [HEADINGS.get(spelling_key(cell)) for cell in header]
    for column in COLUMNS:
        if column in required and column not in columns:
            raise UserError(f"{file} has no column named {column}. {FORM}")
        if columns.count(column) > 1:
            raise UserError(f"{file} has more than one {column} column. Keep one.")
    if "label" in required:  # the other readers want only the paths
        ignored = [cell for cell, column in zip(header, columns, strict=True) if cell and not column]
        warn(f"Only {', '.join(COLUMNS)} are read from {file}. Ignored columns", ignored)
    return {column: position for position, column in enumerate(columns) if column}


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
