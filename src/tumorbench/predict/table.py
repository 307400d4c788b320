"""Print predictions as CSV, and write their pictures and masks."""

import csv
import sys
from collections.abc import Iterable
from pathlib import Path, PurePath

import numpy as np
from PIL import Image

from tumorbench.errors import MOST_NAMED
from tumorbench.files import atomic, spreadsheet_text
from tumorbench.formats.volumes import write_mask
from tumorbench.predict.prediction import Prediction

LATER_COLUMNS = ["map", "error", "series", "position", "deciding_slices", "mask", "note"]


def print_table(
    predictions: Iterable[Prediction], classes: list[str], maps: Path | None, masks: Path | None
) -> int:
    """Returns the number of errors."""
    rows, failed = csv.writer(sys.stdout, lineterminator="\n"), 0
    rows.writerow(
        ["file", "slice", "status", "prediction", *(f"p_{name}" for name in classes), *LATER_COLUMNS]
    )
    for number, found in enumerate(predictions, 1):
        stem = f"{number:05}-{PurePath(found.file.removesuffix('.gz')).stem[:100]}"
        picture = _write_overlay(found, maps / f"{stem}.png") if maps else None
        mask = _write_outline(found, masks, f"{stem}-mask") if masks else None
        shares = [f"{found.probabilities[name]:.6f}" if found.probabilities else "" for name in classes]
        deciding = " ".join(map(str, found.deciding_slices))  # a spreadsheet would take 8-11 for a date
        cells: list[object] = [
            found.file,
            found.slice,
            found.status,
            found.label,
            *shares,
            picture,
            found.error,
        ]
        cells += [found.series, found.position, deciding, mask, found.note]
        rows.writerow([spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in cells])
        if found.error:
            failed += 1
            if failed <= MOST_NAMED:
                print(f"ERROR: {found.error}", file=sys.stderr)
    if failed > MOST_NAMED:
        print(f"ERROR: and {failed - MOST_NAMED:,} more, which the `error` column gives.", file=sys.stderr)
    return failed


def _write_overlay(found: Prediction, target: Path) -> str | None:
    if found.overlay is None:
        return None
    with atomic(target) as scratch:
        Image.fromarray(found.overlay).save(scratch, compress_level=1)
    return str(target)


def _write_outline(found: Prediction, folder: Path, stem: str) -> str | None:
    if found.outline is None:
        return None
    target = folder / f"{stem}{'.nii.gz' if found.grid else '.png'}"
    with atomic(target) as scratch:
        if found.grid:
            write_mask(found.outline, found.grid, scratch)
        else:
            Image.fromarray(found.outline * np.uint8(255)).save(scratch)
    return str(target)
