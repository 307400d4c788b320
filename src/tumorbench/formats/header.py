"""What a file says about itself, before any pixel is decoded."""

from typing import NamedTuple

from tumorbench.arrays import Floats


class Placement(NamedTuple):
    """Where a file's frames lie, in millimetres towards the patient's right, front and top, as in NIfTI."""

    axes: Floats  # 3 x 2: the step from one column to the next, and from one row to the next
    origins: Floats  # frames x 3: the first pixel of each


class RawPixels(NamedTuple):
    """Where a DICOM file's 16-bit values lie, if they need no decoding. It spares a second parse."""

    offset: int
    shape: tuple[int, int]
    signed: bool
    unused_bits: int


class Header(NamedTuple):
    """An ordinary picture's is blank."""

    broken: bool = False  # decoding names the fault
    not_a_scan: str = ""  # what the file is instead, if it is not
    frames: int = 1
    shape: tuple[int, int] | None = None  # as stored, before its pixels are made square
    spacing: tuple[float, float] = (1.0, 1.0)  # of the rows and of the columns
    placement: Placement | None = None
    # Only DICOM has these.
    patient: str = ""
    examination: str = ""  # the study's UID
    series: str = ""  # the series' UID
    series_number: float = 0
    instance: str = ""  # the file's own UID
    description: str = ""
    order: tuple[int, ...] = ()  # the echo, time point and instance numbers
    raw: RawPixels | None = None
