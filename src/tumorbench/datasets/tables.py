"""The cells of a table, as Excel and other programs save it."""

import csv
import io
from collections.abc import Callable

from bs4 import UnicodeDammit
from python_calamine import CalamineError, CalamineWorkbook

from tumorbench.datasets.listing import READ_ERRORS
from tumorbench.errors import UserError
from tumorbench.files import plain_text
from tumorbench.formats.images import File

WORKBOOKS = (".xlsx", ".xlsm", ".xls")
TABLES = (".csv", ".tsv", *WORKBOOKS)
# Tried in turn, unless a byte-order mark names another. A few words cannot tell one code page from the next.
ENCODINGS = ["utf-8", "windows-1252"]
TITLE_LINES = 20  # the headings must come within so many
Lines = dict[int, list[str]]  # by line number


def read_lines(file: File, is_heading: Callable[[str], bool]) -> Lines:
    """Trimmed cells, from the first line with a cell that `is_heading`. Empty if there is none."""
    try:
        content = file.read_bytes()
        readings = _sheets(content) if file.name.lower().endswith(WORKBOOKS) else _text(content, is_heading)
    except csv.Error as error:
        raise UserError(f"{file} is not valid CSV ({error}). Look for an unmatched quote.") from error
    except (*READ_ERRORS, CalamineError) as error:
        raise UserError(f"{file} cannot be read: {error}") from error
    found = {}
    for name, lines in readings.items():
        starts = [number for number in list(lines)[:TITLE_LINES] if any(map(is_heading, lines[number]))]
        if starts:
            found[name] = {
                number: list(map(plain_text, cells)) for number, cells in lines.items() if number >= starts[0]
            }
    if len(found) > 1:
        raise UserError(f"{file} has a list of images on several sheets: {', '.join(found)}. Keep one.")
    return next(iter(found.values()), {})


def _sheets(content: bytes) -> dict[str, Lines]:
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    sheets = {}
    for name in book.sheet_names:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        rows = [[_as_shown(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False)]
        # A patient's id is often one cell, merged down over all of that patient's rows.
        for (top, column), (bottom, _) in sheet.merged_cell_ranges:
            for row in rows[top + 1 : bottom + 1]:
                row[column : column + 1] = rows[top][column : column + 1]
        sheets[name] = dict(enumerate(rows, 1))
    return sheets


def _as_shown(cell: object) -> str:
    """A workbook holds 7 as 7.0."""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).strip()


def _text(content: bytes, is_heading: Callable[[str], bool]) -> dict[str, Lines]:
    """The delimiter is the one that sets a heading apart."""
    text = UnicodeDammit(content, user_encodings=ENCODINGS).unicode_markup
    lines = list(io.StringIO(text, newline=""))
    for start, line in enumerate(lines[:TITLE_LINES]):
        for delimiter in ",;\t":
            if any(map(is_heading, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []))):
                rows = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
                return {
                    "": {number: [cell.strip() for cell in row] for number, row in enumerate(rows, start + 1)}
                }
    return {}
