"""Lay pictures out in captioned rows, and draw heat maps and outlines on them."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import matplotlib
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

Pixels = NDArray[np.uint8]
INK, MUTED, GOOD, BAD, WARNING = "#17212b", "#5b6876", "#14694e", "#b3261e", "#8a5200"
OUTLINE = (0, 224, 96)
TILE, GAP, SEAM, MARGIN, LINE, COLUMNS = 192, 10, 2, 24, 20, 6
WIDTH = COLUMNS * (TILE + GAP) - GAP


@dataclass(frozen=True)
class Tile:
    """Pictures that belong side by side, with the lines beneath them. The first line takes the colour."""

    pictures: list[Pixels]
    lines: list[str]
    colour: str = INK

    @property
    def side(self) -> int:
        return len(self.pictures[0])

    @property
    def width(self) -> int:
        return len(self.pictures) * (self.side + SEAM) - SEAM

    @property
    def across(self) -> int:
        """How many such tiles fit in a row."""
        return (WIDTH + GAP) // (self.width + GAP)


def picture(
    image: Pixels, heat: Pixels | None = None, mask: NDArray[np.bool_] | None = None, size: int = TILE
) -> Pixels:
    """A grey image as an RGB square, under its heat map and the outline of its mask."""
    shown = cv2.cvtColor(_resized(image, size), cv2.COLOR_GRAY2RGB)
    if heat is not None:
        heat = _resized(heat, size)
        colours = cv2.applyColorMap(heat, cv2.COLORMAP_INFERNO)[..., ::-1]
        opacity = 0.25 + 0.5 * heat[..., None] / 255
        shown = (shown * (1 - opacity) + colours * opacity).astype(np.uint8)
    if mask is not None:
        inside = (_resized(mask.astype(np.uint8) * 255, size) > 127).astype(np.uint8)
        shown[cv2.dilate(inside, np.ones((3, 3), np.uint8)) > inside] = OUTLINE
    return np.asarray(shown, np.uint8)


def sheet(title: str, stamp: str, sections: dict[str, list[Tile]]) -> Image.Image:
    """A heading for each section that has tiles, and as many tiles to a row as fit."""
    rows: list[tuple[str, list[Tile]]] = []
    for heading, tiles in sections.items():
        across = tiles[0].across if tiles else 1
        rows += [
            ("" if start else heading, tiles[start : start + across])
            for start in range(0, len(tiles), across)
        ]
    heights = [
        28 * bool(heading) + tiles[0].side + LINE * len(tiles[0].lines) + 20 for heading, tiles in rows
    ]
    top = MARGIN + 44
    canvas = Image.new("RGB", (WIDTH + 2 * MARGIN, top + sum(heights) + GAP), "white")
    pen = ImageDraw.Draw(canvas)

    def write(text: str, x: int, y: int, room: float, size: int, colour: str, bold: bool = False) -> None:
        font, text = _font(size, bold), " ".join(text.split())
        while font.getlength(text) > room:
            text = text[:-2] + "…"
        pen.text((x, y), text, colour, font)

    stamp_width = round(_font(16, True).getlength(stamp.upper())) + 1
    write(title, MARGIN, MARGIN, WIDTH - stamp_width - GAP, 22, INK, bold=True)
    write(stamp.upper(), MARGIN + WIDTH - stamp_width, MARGIN + 5, WIDTH, 16, WARNING, bold=True)
    for (heading, tiles), height in zip(rows, heights, strict=True):
        write(heading, MARGIN, top, WIDTH, 16, MUTED, bold=True)
        y = top + 28 * bool(heading)
        for index, tile in enumerate(tiles):
            x = MARGIN + index * (WIDTH + GAP) // tile.across
            for number, pixels in enumerate(tile.pictures):
                canvas.paste(Image.fromarray(pixels), (x + number * (tile.side + SEAM), y))
            for number, line in enumerate(tile.lines):
                colour = MUTED if number else tile.colour
                write(line, x, y + tile.side + 5 + number * LINE, tile.width, 14, colour)
        top += height
    return canvas


def _resized(image: Pixels, size: int) -> Pixels:
    method = cv2.INTER_AREA if len(image) > size else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(np.ascontiguousarray(image), (size, size), interpolation=method), np.uint8)


@cache
def _font(size: int, bold: bool) -> ImageFont.FreeTypeFont:
    """Matplotlib's DejaVu, which covers Latin, Greek and Cyrillic and is the same on every machine."""
    name = "DejaVuSans-Bold.ttf" if bold else "DejaVuSans.ttf"
    file = Path(matplotlib.get_data_path(), "fonts", "ttf", name)
    return ImageFont.truetype(file, size, layout_engine=ImageFont.Layout.BASIC)
