"""DICOM files, as a viewer shows them. pydicom is optional, so it is imported only when one turns up."""

from collections.abc import Iterator
from importlib.util import find_spec
from typing import IO, TYPE_CHECKING

import numpy as np

from tumorbench.errors import UserError
from tumorbench.formats.pixels import Values, check_size, luma

if TYPE_CHECKING:
    from pydicom import Dataset

SUFFIXES = (".dcm", ".dicom", ".ima")


def is_dicom(stream: IO[bytes]) -> bool:
    mark = stream.read(132)[128:]
    stream.seek(0)
    return mark == b"DICM"


def patient_id(stream: IO[bytes]) -> str:
    return str(_read(stream, header_only=True).get("PatientID") or "").strip()


def frames(stream: IO[bytes]) -> tuple[int, Iterator[Values]]:
    scan = _read(stream, header_only=False)
    if "Rows" not in scan:
        raise UserError("this DICOM file holds no image")
    check_size(scan.Columns, scan.Rows)
    count = int(scan.get("NumberOfFrames") or 1)
    return count, (_frame(scan, number) for number in range(count))


def _read(stream: IO[bytes], header_only: bool) -> "Dataset":
    if find_spec("pydicom") is None:
        raise UserError("reading DICOM needs an extra: pip install 'tumorbench[dicom]'")
    import pydicom

    return pydicom.dcmread(stream, stop_before_pixels=header_only)


def _frame(scan: "Dataset", number: int) -> Values:
    from pydicom import pixels

    values = pixels.pixel_array(scan, index=number)
    if scan.PhotometricInterpretation == "PALETTE COLOR":
        values = pixels.apply_color_lut(values, scan)
    if values.ndim == 3:
        return luma(values)
    if (scan.get("RescaleSlope", 1), scan.get("RescaleIntercept", 0)) != (
        1,
        0,
    ) or "ModalityLUTSequence" in scan:
        values = pixels.apply_modality_lut(values, scan)
    # Some scanners write a width of 0 to mean that there is no window.
    if scan.get("VOILUTSequence") or np.ravel(scan.get("WindowWidth") or 0)[0] >= 1:
        values = pixels.apply_voi_lut(values, scan)
    if scan.PhotometricInterpretation == "MONOCHROME1":  # low values are white
        return 255 - values if values.dtype == np.uint8 else -values.astype(np.float64)
    return values
