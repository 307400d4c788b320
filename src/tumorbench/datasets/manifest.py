"""Read a manifest: a table of images with their labels, patients, masks and splits."""

import posixpath
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import cast

import pandas as pd

from tumorbench.datasets.dataset import COLUMNS, FOLD, GROUP, VALIDATES
from tumorbench.datasets.named import Named, name_files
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
    FOLD: "kfold cvfold",
}
HEADINGS = {heading: column for column, others in SYNONYMS.items() for heading in (column, *others.split())}
PATIENT_HEADING = re.compile(
    r"(patient'?s?|pat|pt|subject|participant|case)(id|no|nr|number|name|code)?|pid|mrn|"
    r"(medicalrecord|hospital|nhs)(no|number)"
)
FORM = "A manifest has a label column, a path or patient column or both, and optionally mask, split and fold."


def is_manifest(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and not path.is_dir()


def folder_of(manifest: File) -> File:
    return cast(File, manifest.parent)  # the stubs do not know that a zip entry's parent is one too


def read_manifest(file: File) -> Named:
    """The files of a manifest, in its order. Refuses with every fault that it has, by line."""
    rows = read_rows(file, labelled=True)
    rows["label"] = merge_labels(without_placeholders(rows["label"]))
    if FOLD in rows:
        rows[FOLD] = [text.removesuffix(".0") for text in without_placeholders(rows[FOLD])]
    rows["split"] = [normalise_split(text) or text for text in rows["split"]]
    headings = {spelling_key(heading): heading for heading in rows}
    if "group" in headings and rows[headings["group"]].str.fullmatch(r"(?i)group-\d+").any():
        rows = rows.rename(columns={headings["group"]: GROUP, headings.get("validates"): VALIDATES})
    stated = [column for column in rows if column in (*COLUMNS, FOLD)]
    repeated = rows.duplicated(stated)
    warn(f"{file} repeats rows, which count once. Lines", [str(line) for line in rows.index[repeated]])
    rows = rows[~repeated]
    named = name_files(rows, folder_of(file))
    faults = [*_faults_in_cells(rows), *_missing_files(rows, named, folder_of(file))]
    faults += _conflicts(named.table[stated])
    refuse(f"{file} needs correcting", [f"line {line}: {fault}" for line, fault in sorted(faults)])
    return named


def id_columns(table: pd.DataFrame, file: File) -> dict[str, list[str]]:
    """Every column of patient ids. If there is none, one that may hold them must not be passed over."""
    others = table.drop(columns=COLUMNS)
    further = [heading for heading in others if _heads("patient", heading)]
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


def read_rows(file: File, labelled: bool = False) -> pd.DataFrame:
    if (table := read_table(file, labelled, FORM)).empty:
        raise UserError(f"{file} lists no images.")
    return table


def read_table(file: File, labelled: bool, form: str) -> pd.DataFrame:
    """COLUMNS and then any others, as trimmed text, indexed by line number, with paths in one form.

    `form` tells the user which columns such a table has.
    """
    readings = (read_lines(file, partial(_heads, column)) for column in ("path", "label", "patient"))
    if not (rows := next(filter(None, readings), None)):
        raise UserError(f"{file} has no column named path or patient. {form}")
    header = rows.pop(min(rows))
    positions = _find_columns(file, header)
    if "path" not in positions and "patient" not in positions:
        raise UserError(f"{file} has no column named path or patient. {form}")
    if labelled and "label" not in positions:
        others = ", ".join(cell for cell in header if cell in positions and cell not in COLUMNS)
        raise UserError(f"{file} has no column named label. {f'Rename one of {others}.' if others else form}")
    rows = {line: row for line, row in rows.items() if any(row) and row != header}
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
    table.attrs["has_path_column"] = "path" in positions
    table.attrs["has_patient_column"] = "patient" in positions
    table.attrs["id_columns"] = [heading for heading in table if _heads("patient", heading)]
    for column in ("path", "mask"):
        table[column] = [name and posixpath.normpath(name.replace("\\", "/")) for name in table[column]]
    return table


def _heads(column: str, cell: str) -> bool:
    key = spelling_key(cell)
    return bool(PATIENT_HEADING.fullmatch(key)) if column == "patient" else HEADINGS.get(key) == column


def _find_columns(file: File, header: list[str]) -> dict[str, int]:
    """A column's own name wins over a synonym."""
    keys, positions = [spelling_key(cell) for cell in header], {}
    for column in (*COLUMNS, FOLD):
        found = [place for place, key in enumerate(keys) if key == column]
        found = found or [place for place, cell in enumerate(header) if _heads(column, cell)]
        if column == "patient":  # any further ones stay among the other columns, and are joined with it
            plain = [place for place, key in enumerate(keys) if key == "id" and "path" not in positions]
            found = (found or plain)[:1]
        if len(found) > 1:
            names = " and ".join(header[place] for place in found)
            raise UserError(f"{file} has more than one {column} column: {names}. Name just one {column}.")
        if found:
            positions[column] = found[0]
    for place, (cell, key) in enumerate(zip(header, keys, strict=True)):
        if key and key not in COLUMNS and place not in positions.values():
            positions.setdefault(cell, place)
    return positions


def _faults_in_cells(table: pd.DataFrame) -> Iterator[tuple[int, str]]:
    key = _key_column(table)
    for line in table.index[table[key] == ""]:
        yield line, f"no {key}"
    named = table[table[key] != ""]
    for column in table.columns.intersection(["label", "split", FOLD]):
        if (named[column] != "").any():
            for line, name in named.loc[named[column] == "", key].items():
                yield line, f"{name} has no {column}, though other rows have one"
    for line, split in named.loc[~named["split"].isin(["train", "val", "test", ""]), "split"].items():
        yield line, f"the split is {split!r}; write train, val or test"
    for line, patient in named.loc[named["patient"].str.fullmatch(r"\d[.,]\d+E\+\d+"), "patient"].items():
        yield (
            line,
            f"a spreadsheet has rounded the id to {patient}; format the column as text, and enter it again",
        )


def _key_column(table: pd.DataFrame) -> str:
    return "path" if table.attrs["has_path_column"] else "patient"


def _conflicts(files: pd.DataFrame) -> list[tuple[int, str]]:
    """For each set of rows that name the same files, the first of those files."""
    found: dict[tuple[int, ...], str] = {}
    for path, rows in files[files.duplicated("path", keep=False) & (files["path"] != "")].groupby("path"):
        column = next((column for column in rows if rows[column].nunique() > 1), "path")
        values = " and ".join(f"{value!r} (line {line})" for line, value in rows[column].items())
        found.setdefault(tuple(rows.index), f"{path} is listed with more than one {column}: {values}")
    return [(lines[0], fault) for lines, fault in found.items()]


def _missing_files(rows: pd.DataFrame, named: Named, root: File) -> Iterator[tuple[int, str]]:
    for column in ("path", "mask"):
        for line, name in rows[column].items():
            if name and (column == "mask" or name in named.listed) and not _is_file(root / name):
                yield line, f"there is no file {name} (paths are relative to the manifest)"
    for line, name in rows.loc[rows.index.difference(named.table.index), _key_column(rows)].items():
        if rows.attrs["has_path_column"]:
            yield line, f"the folder {name} holds no image"
        elif name:
            yield (
                line,
                f"nothing beside the table is named after the patient {name} (zips are not opened)",
            )


def _is_file(file: File) -> bool:
    try:
        return file.is_file()
    except OSError:  # such as a name that is too long
        return False
