"""DICOM files, as a viewer shows them. pydicom is optional, so it is imported only when one turns up."""

import re
from collections.abc import Iterator
from importlib.util import find_spec
from typing import IO, TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tumorbench.errors import UserError
from tumorbench.formats.decompress import decompress
from tumorbench.formats.pixels import Values, check_size, luma, resized, square_shape

if TYPE_CHECKING:
    from pydicom import Dataset

SUFFIXES = (".dcm", ".dicom", ".ima")
# Without a preamble, a file starts with an early tag of group 2 or 8, then a type or a short length.
BARE_START = re.compile(rb"[\x02\x08]\x00[\x00-\x20]\x00([A-Z]{2}|[\x00-\x80]\x00\x00\x00)")
# What an image is instead of a scan, if its type or its series' description matches.
NOT_SCANS = {
    "a localiser": r"^(?!.*stereota).*(locali[sz]|scout|smartbrain|calibration|"
    r"(\b|_|plane)loc(\b|_)|survey|\b3.?pl\b)",
    "a screenshot": r"screen.?(save|shot|capture)",
    "a DICOM segmentation": r"(?<![a-z])(mask|seg|segmentation)(?![a-z])",
}


class Header(NamedTuple):
    patient: str = ""
    examination: str = ""  # the study's UID
    not_a_scan: str = ""  # what the file is instead, if it is not
    shape: tuple[int, int] | None = None  # as stored, before its pixels are made square


def is_dicom(stream: IO[bytes]) -> bool:
    start = stream.read(132)
    stream.seek(0)
    return start[128:] == b"DICM" or bool(BARE_START.match(start))


def header(stream: IO[bytes]) -> Header:
    scan = _read(stream, header_only=True)
    kind = getattr(scan.get("SOPClassUID"), "name", "")
    if "Segmentation" in kind:
        return Header(not_a_scan="a DICOM segmentation")
    # A file that should have had an image, and has none, is damaged. Decoding names it.
    is_other_object = "Storage" in kind and "Image" not in kind
    if (
        is_other_object
        or (kind and "Image" not in kind and "Rows" not in scan)
        or scan.get("Modality") == "DOC"
    ):
        return Header(not_a_scan="a DICOM object that is no scan")
    words = f"{scan.get('ImageType', '')} {scan.get('SeriesDescription', '')}".lower()
    patient = str(scan.get("PatientID") or scan.get("PatientName") or "").strip()
    return Header(
        patient="" if re.fullmatch("0{4,}", patient) else patient,
        examination=str(scan.get("StudyInstanceUID") or ""),
        not_a_scan=next((what for what, pattern in NOT_SCANS.items() if re.search(pattern, words)), ""),
        shape=(scan.get("Rows", 0), scan.get("Columns", 0)),
    )


def frames(stream: IO[bytes]) -> tuple[int, Iterator[Values]]:
    scan = _read(stream, header_only=False)
    if "Rows" not in scan:
        raise UserError("this DICOM file holds no image")
    spacing = scan.get("PixelSpacing") or scan.get("PixelAspectRatio") or (1, 1)
    rows, columns = square_shape((scan.Rows, scan.Columns), spacing)
    check_size(columns, rows)
    count = int(scan.get("NumberOfFrames") or 1)
    return count, (resized(_shown(scan, values), rows, columns) for values in _stored(scan, count))


def _read(stream: IO[bytes], header_only: bool) -> "Dataset":
    if find_spec("pydicom") is None:
        raise UserError("reading DICOM needs an extra: pip install 'tumorbench[dicom]'")
    import pydicom

    scan = pydicom.dcmread(stream, stop_before_pixels=header_only, force=True)
    if "TransferSyntaxUID" not in scan.file_meta:  # pydicom has worked the encoding out from the first tag
        is_implicit, _ = scan.original_encoding
        uids = pydicom.uid
        scan.file_meta.TransferSyntaxUID = (
            uids.ImplicitVRLittleEndian if is_implicit else uids.ExplicitVRLittleEndian
        )
    for name in ("RescaleSlope", "RescaleIntercept", "VOILUTFunction", "WindowCenter", "WindowWidth"):
        if not header_only and name in scan and scan[name].is_empty:
            del scan[name]
    return scan


def _stored(scan: "Dataset", count: int) -> Iterator[Values]:
    from pydicom import encaps, pixels

    syntax = scan.file_meta.TransferSyntaxUID
    if not syntax.is_compressed:
        yield from (pixels.pixel_array(scan, index=number) for number in range(count))
        return
    options: dict[str, Any] = pixels.as_pixel_options(scan, number_of_frames=1)
    offsets = options.pop("extended_offsets", None)
    for number in range(count):
        frame = encaps.get_frame(scan.PixelData, number, number_of_frames=count, extended_offsets=offsets)
        yield decompress(syntax, frame, options)


def _shown(scan: "Dataset", stored: Values) -> Values:
    from pydicom import pixels

    if scan.PhotometricInterpretation == "PALETTE COLOR":
        stored = pixels.apply_color_lut(stored, scan)
    if stored.ndim == 3:
        return luma(stored)
    values = stored
    if (scan.get("RescaleSlope", 1), scan.get("RescaleIntercept", 0)) != (
        1,
        0,
    ) or "ModalityLUTSequence" in scan:
        values = pixels.apply_modality_lut(stored, scan)
    # Some scanners write a width of 0 to mean that there is no window.
    has_window = "WindowCenter" in scan and np.ravel(scan.get("WindowWidth", 0))[0] >= 1
    if has_window and _window_is_for_stored_values(scan, stored, values):
        values = stored
    if has_window or scan.get("VOILUTSequence"):
        values = pixels.apply_voi_lut(values, scan)
    if scan.PhotometricInterpretation == "MONOCHROME1":  # low values are white
        return 255 - values if values.dtype == np.uint8 else -values.astype(np.float64)
    return values


def _window_is_for_stored_values(scan: "Dataset", stored: Values, rescaled: Values) -> bool:
    """Some MR scanners give it so, against the standard. On rescaled values it then whites the head out."""
    if rescaled is stored or scan.get("Modality") != "MR":
        return False
    top = np.ravel(scan.WindowCenter)[0] + np.ravel(scan.WindowWidth)[0] / 2
    head = stored > stored.mean()
    return bool(head.any() and (rescaled[head] > top).mean() > 0.5 and (stored[head] > top).mean() < 0.1)
