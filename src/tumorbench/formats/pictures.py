"""Ordinary picture formats, through Pillow."""

from collections.abc import Iterator
from typing import IO

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps

from tumorbench.errors import UserError
from tumorbench.formats.pixels import TOO_LARGE, Values, check_size

FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP", "GIF")
SUFFIXES = (".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".webp", ".gif")


def frames(stream: IO[bytes], as_mask: bool) -> tuple[int, Iterator[Values]]:
    try:
        image = Image.open(stream, formats=FORMATS)
    except Image.DecompressionBombError as error:
        raise UserError(TOO_LARGE) from error
    count = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)  # MPO: a JPEG with a preview
    return count, (_frame(image, number, stream, as_mask) for number in range(count))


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
    if as_mask and upright.mode != "L":  # any colour marks a region, however dark its grey would be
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
