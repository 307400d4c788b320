"""Many small pictures in few files. The page shows a part of one as a background."""

from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from tumorbench.arrays import Pixels
from tumorbench.maps.overlay import HEAT_COLOURS
from tumorbench.report.sheet import OUTLINE
from tumorbench.threads import read_ahead

ACROSS = 8  # tiles in each direction of a sheet
OUTLINE_COLOURS = np.array([[0, 0, 0, 0], [*OUTLINE, 255]], np.uint8)


def write_scans(tiles: Callable[[slice], Pixels], count: int, folder: Path) -> None:
    _write(tiles, count, lambda sheet, number: sheet.save(folder / f"scan-{number}.jpg", quality=90))


def write_heat(tiles: Callable[[slice], Pixels], count: int, name: Path) -> None:
    _write_coloured(tiles, count, name, HEAT_COLOURS)


def write_outlines(masks: Callable[[slice], Pixels], count: int, folder: Path) -> None:
    def outlines(part: slice) -> Pixels:
        return np.stack([cv2.dilate(mask, np.ones((3, 3), np.uint8)) - mask for mask in masks(part)])

    _write_coloured(outlines, count, folder / "mask", OUTLINE_COLOURS)


def _write_coloured(tiles: Callable[[slice], Pixels], count: int, name: Path, colours: Pixels) -> None:
    def save(sheet: Image.Image, number: int) -> None:
        sheet.putpalette(colours.tobytes(), "RGBA")
        sheet.save(f"{name}-{number}.png", compress_level=1)

    _write(tiles, count, save)


def _write(tiles: Callable[[slice], Pixels], count: int, save: Callable[[Image.Image, int], None]) -> None:
    def write(number: int) -> None:
        own = tiles(slice(number * ACROSS**2, (number + 1) * ACROSS**2))
        side, full = own.shape[-1], np.pad(own, ((0, ACROSS**2 - len(own)), (0, 0), (0, 0)))
        rows = full.reshape(ACROSS, ACROSS, side, side).swapaxes(1, 2)
        save(Image.fromarray(rows.reshape(ACROSS * side, ACROSS * side)), number)

    list(read_ahead(write, range(-(-count // ACROSS**2))))
