"""Pictures in captioned rows, with their heat maps and outlines."""

import warnings
from dataclasses import dataclass

import cv2
import numpy as np
from matplotlib import rc_context
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from tumorbench.arrays import Mask, Pixels
from tumorbench.maps.overlay import overlay
from tumorbench.store.framing import resize

INK, MUTED, GOOD, BAD = "#17212b", "#5b6876", "#14694e", "#b3261e"
OUTLINE = (0, 229, 255)
TILE, COLUMNS = 192, 6  # a picture's usual side in pixels, and how many of those fill a row
WIDTH, LINE = 12.5, 0.2  # of a sheet and of a line of text, in inches


@dataclass(frozen=True)
class Tile:
    """Pictures that belong side by side, with the lines beneath them. The first line takes the colour."""

    pictures: list[Pixels]
    lines: list[str]
    colour: str = INK


def picture(image: Pixels, heat: Pixels | None = None, mask: Mask | None = None, size: int = TILE) -> Pixels:
    """A grey image as an RGB square, under its heat map and the outline of its mask."""
    shown = overlay(resize(image, size), np.zeros((size, size)) if heat is None else resize(heat, size) / 255)
    if mask is not None:
        inside = (resize(mask.astype(np.uint8) * 255, size) > 127).astype(np.uint8)
        shown[cv2.dilate(inside, np.ones((3, 3), np.uint8)) > inside] = OUTLINE
    return shown


@rc_context({"text.parse_math": False, "font.size": 10})  # a class name may hold dollar signs
def sheet(title: str, stamp: str, sections: dict[str, list[Tile]]) -> Image.Image:
    """A heading for each section that has tiles, and as many tiles to a row as fit."""
    sections = {heading: tiles for heading, tiles in sections.items() if tiles}
    first = next(iter(sections.values()))[0]
    across = COLUMNS * TILE // sum(map(len, first.pictures))
    rows = [
        ("" if start else heading, tiles[start : start + across])
        for heading, tiles in sections.items()
        for start in range(0, len(tiles), across)
    ]
    side, gap = len(first.pictures[0]) / 100, (len(first.lines) + 2.5) * LINE
    height = len(rows) * (side + gap) + 3 * LINE
    figure = Figure((WIDTH, height), dpi=100)
    margins = {"left": 0.02, "right": 0.98, "top": 1 - 5 * LINE / height, "bottom": (gap - 2 * LINE) / height}
    grid = figure.add_gridspec(len(rows), across, wspace=0.04, hspace=gap / side, **margins)
    top = 1 - 2 * LINE / height
    figure.text(0.02, top, title, color=INK, size=16, weight="bold")
    figure.text(0.98, top, stamp.upper(), color=MUTED, size=12, weight="bold", ha="right")
    for row, (heading, tiles) in enumerate(rows):
        for column, tile in enumerate(tiles):
            axes = figure.add_subplot(grid[row, column], anchor="W")
            axes.set_axis_off()
            axes.imshow(np.hstack(tile.pictures), interpolation="nearest")
            if not column:
                axes.text(
                    0,
                    1 + LINE / side / 2,
                    heading,
                    color=MUTED,
                    size=12,
                    weight="bold",
                    transform=axes.transAxes,
                )
            for number, line in enumerate(tile.lines, 1):
                colour, text = MUTED if number > 1 else tile.colour, _shortened(line, 150 // across)
                axes.text(0, -number * LINE / side, text, color=colour, transform=axes.transAxes)
    canvas = FigureCanvasAgg(figure)
    with warnings.catch_warnings(action="ignore"):  # of letters that the font lacks
        canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")


def _shortened(text: str, most: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= most else text[: most - 1] + "…"
