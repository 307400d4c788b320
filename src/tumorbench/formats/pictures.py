"""Ordinary picture formats, through Pillow."""

from collections.abc import Iterator, Sequence
from typing import IO

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps

from tumorbench.errors import UserError
from tumorbench.formats.header import Header
from tumorbench.formats.pixels import TOO_LARGE, Values, check_single, check_size

FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP", "GIF")
FLAT_SUFFIXES = (".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".webp", ".gif")  # never a stack
SUFFIXES = (*FLAT_SUFFIXES, ".tif", ".tiff")


def header(stream: IO[bytes]) -> Header:
    image = _open(stream)
    upright = image.size if image.getexif().get(ExifTags.Base.Orientation, 1) < 5 else image.size[::-1]
    return Header(frames=_count(image), shape=upright[::-1])


def picture(stream: IO[bytes], as_mask: bool) -> Values:
    image = _open(stream)
    check_single(_count(image))
    return _frame(image, 0, stream, as_mask)


def stored_frames(stream: IO[bytes], numbers: Sequence[int], as_mask: bool) -> Iterator[Values]:
    image = _open(stream)
    return (_frame(image, number, stream, as_mask) for number in numbers)


def _open(stream: IO[bytes]) -> ImageFile.ImageFile:
    try:
        return Image.open(stream, formats=FORMATS)
    except Image.DecompressionBombError as error:
        raise UserError(TOO_LARGE) from error


def _count(image: ImageFile.ImageFile) -> int:
    return 1 if image.format == "MPO" else getattr(image, "n_frames", 1)  # MPO: a JPEG with a preview


def _frame(image: ImageFile.ImageFile, number: int, stream: IO[bytes], as_mask: bool) -> Values:
    image.seek(number)
    check_size(*image.size)
    if image.mode in ("RGB", "RGBA") and image.format != "BMP" and ";16" in str(image.tile):
        return _deep_colour(stream, number)
    if not as_mask:
        image.draft("L", None)  # a JPEG then decodes only its brightness channel
    upright = ImageOps.exif_transpose(image)
    if upright.mode.startswith(("I", "F")):  # Pillow's own conversion would clip these at 255
        values = np.asarray(upright)
        white_is_zero = image.getexif().get(ExifTags.Base.PhotometricInterpretation) == 0
        return -values.astype(np.float64) if image.format == "TIFF" and white_is_zero else values
    if upright.has_transparency_data:
        upright = Image.alpha_composite(Image.new("RGBA", upright.size, "black"), upright.convert("RGBA"))
    if as_mask and upright.mode not in ("1", "L"):  # any colour marks a region, however dark its grey is
        return np.array(upright.convert("RGB").split()).max(axis=0)
    return np.array(upright if upright.mode == "L" else upright.convert("L"))


def _deep_colour(stream: IO[bytes], number: int) -> Values:
    """Pillow keeps only the high byte of 16-bit colour, which leaves 16 levels of a 12-bit scan."""
    import cv2

    stream.seek(0)
    content = np.frombuffer(stream.read(), np.uint8)
    done, pages = cv2.imdecodemulti(content, cv2.IMREAD_ANYDEPTH, range=(number, number + 1))
    if not done:
        raise UserError("its pixels are damaged or incomplete")
    return pages[0]
