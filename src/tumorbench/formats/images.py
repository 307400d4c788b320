"""Turn one file into 8-bit grey pixels. What a file holds is judged by its content, not by its name."""

import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO

from PIL import UnidentifiedImageError

from tumorbench.arrays import Mask, Pixels
from tumorbench.errors import UserError
from tumorbench.formats import dicom, nifti, pictures
from tumorbench.formats.dicom import Header
from tumorbench.formats.pixels import Values, to_eight_bits

File = Path | zipfile.Path

# In a mask, values below this are either the numbers of regions or compression noise around black.
FAINT = 32
BUFFER = 1 << 17


def read_image(file: File) -> Pixels:
    """One upright grey picture. 8-bit values stay as they are; deeper ones are scaled by their range."""
    with _opened(file) as stream:
        return to_eight_bits(_only(*_frames(file, stream)))


def read_slices(file: File) -> Iterator[tuple[int | None, Pixels]]:
    """Each slice of a volume or multi-frame file with its number from 0, or one picture with None."""
    with _opened(file) as stream:
        count, frames = _frames(file, stream)
        for number, values in enumerate(frames):
            yield number if count > 1 else None, to_eight_bits(values)


def read_mask(file: File) -> Mask:
    """True inside any marked region, however the regions are numbered or coloured."""
    with _opened(file) as stream:
        values = _only(*_frames(file, stream, as_mask=True))
    low, high = float(values.min()), float(values.max())
    if low == high:
        return values > 0
    blurred = high - low >= FAINT and ((values > low) & (values < low + FAINT)).any()
    return values > ((low + high) / 2 if blurred else low)


def read_header(file: File) -> Header:
    """What a DICOM header says. It is blank for any other file, and for a broken one."""
    if PurePosixPath(file.name).suffix.lower() in pictures.SUFFIXES:
        return Header()
    try:
        with _opened(file) as stream:
            return dicom.header(stream) if dicom.is_dicom(stream) else Header()
    except UserError:  # decoding names it, together with every other broken file
        return Header()


def is_image(root: File, name: str) -> bool:
    """Whether a file is meant as an image: by its extension or, as scanners write none, its DICOM mark."""
    if name.lower().endswith((*pictures.SUFFIXES, *dicom.SUFFIXES, *nifti.SUFFIXES)):
        return True
    try:
        with _opened(root / name) as stream:
            return dicom.is_dicom(stream)
    except UserError:  # it may be a scan, so it counts as one, and is named when it cannot be decoded
        return True


def _frames(file: File, stream: IO[bytes], as_mask: bool = False) -> tuple[int, Iterator[Values]]:
    """The number of slices, from the header, and the slices, which are decoded on demand."""
    if dicom.is_dicom(stream):
        return dicom.frames(stream)
    if nifti.is_nifti(file.name):
        return nifti.frames(stream, compressed=file.name.lower().endswith(".gz"))
    return pictures.frames(stream, as_mask)


def _only(count: int, frames: Iterator[Values]) -> Values:
    if count != 1:
        raise UserError(
            f"it holds {count} slices, and one label cannot say which of them show a lesion. "
            "Save each slice as a file; only prediction reads whole volumes"
        )
    return next(frames)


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
