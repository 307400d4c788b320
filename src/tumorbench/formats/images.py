"""Turn one file into 8-bit grey pixels. What a file holds is judged by its content, not by its name."""

import io
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
from PIL import UnidentifiedImageError

from tumorbench.arrays import Mask, Pixels
from tumorbench.errors import UserError
from tumorbench.formats import dicom, nifti, pictures
from tumorbench.formats.header import Header, RawPixels
from tumorbench.formats.pixels import Values, to_eight_bits

File = Path | zipfile.Path

# In a mask, values below this are either the numbers of regions or compression noise around black.
FAINT = 32
BUFFER = 1 << 17


def read_image(file: File) -> Pixels:
    """One upright grey picture. 8-bit values stay as they are; deeper ones are scaled by their range."""
    return to_eight_bits(_picture(file, as_mask=False))


def read_mask(file: File) -> Mask:
    return marked(_picture(file, as_mask=True))


def marked(values: Values) -> Mask:
    """True inside any region of a mask, however the regions are numbered or coloured."""
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    if low == high:
        return values > 0
    blurred = high - low >= FAINT and ((values > low) & (values < low + FAINT)).any()
    return values > ((low + high) / 2 if blurred else low)


def stored_frames(
    file: File, numbers: Sequence[int], as_mask: bool, raw: RawPixels | None = None
) -> Iterator[Values]:
    """Frames as the file lays them out, in their own units."""
    with _opened(file) as stream:
        if raw:
            yield dicom.raw_frame(stream, raw)
        elif dicom.is_dicom(stream):
            yield from dicom.stored_frames(stream, numbers)
        elif nifti.is_nifti(file.name):
            yield from nifti.stored_frames(stream, file.name, numbers)
        else:
            yield from pictures.stored_frames(stream, numbers, as_mask)


def read_header(file: File) -> Header:
    try:
        with _opened(file) as stream:
            if dicom.is_dicom(stream):
                return dicom.header(stream)
            return nifti.header(stream, file.name) if nifti.is_nifti(file.name) else pictures.header(stream)
    except UserError:  # decoding names it, together with every other broken file
        return Header(broken=True)


def is_flat(name: str) -> bool:
    """Whether its name shows that a file is one picture, whose header tells nothing of a patient."""
    return name.lower().endswith(pictures.FLAT_SUFFIXES)


def is_image(root: File, name: str) -> bool:
    """Whether a file is meant as an image: by its extension or, as scanners write none, its DICOM mark."""
    if name.lower().endswith((*pictures.SUFFIXES, *dicom.SUFFIXES, *nifti.SUFFIXES)):
        return True
    try:
        with _opened(root / name) as stream:
            return dicom.is_dicom(stream)
    except UserError:  # it may be a scan, so it counts as one, and is named when it cannot be decoded
        return True


def _picture(file: File, as_mask: bool) -> Values:
    with _opened(file) as stream:
        if dicom.is_dicom(stream):
            return dicom.picture(stream)
        return (
            nifti.picture(stream, file.name)
            if nifti.is_nifti(file.name)
            else pictures.picture(stream, as_mask)
        )


@contextmanager
def _opened(file: File) -> Iterator[IO[bytes]]:
    """Open a file, and put its name to anything that goes wrong while it is read."""
    try:
        with file.open("rb") as stream:
            # Decoders make many small reads and seeks, which are slow in an archive without a buffer.
            yield io.BufferedReader(stream, BUFFER) if isinstance(stream, zipfile.ZipExtFile) else stream
    except UserError as error:
        raise UserError(f"{file}: {error}") from error
    except FileNotFoundError as error:
        raise UserError(f"{file}: there is no such file") from error
    except UnidentifiedImageError as error:
        raise UserError(f"{file}: not a JPEG, PNG, TIFF, BMP, WebP, GIF, DICOM or NIfTI image") from error
    except Exception as error:  # decoders raise nearly every kind of exception on damaged input
        raise UserError(f"{file}: cannot be read ({' '.join(str(error).split())})") from error
