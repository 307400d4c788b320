"""DICOM files, as a viewer shows them. pydicom is optional, so it is imported only when one turns up."""

import math
import re
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.util import find_spec
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from tumorbench.errors import UserError
from tumorbench.formats.decompress import decompress
from tumorbench.formats.grid import RAS_TO_DICOM
from tumorbench.formats.header import Header, Placement, RawPixels
from tumorbench.formats.pixels import (
    Values,
    check_single,
    check_size,
    check_voxels,
    luma,
    resized,
    square_shape,
)

if TYPE_CHECKING:
    from pydicom import Dataset

SUFFIXES = (".dcm", ".dicom", ".ima")
# Without a preamble, a file starts with an early tag of group 2 or 8, then a type or a short length.
BARE_START = re.compile(rb"[\x02\x08]\x00[\x00-\x20]\x00([A-Z]{2}|[\x00-\x80]\x00\x00\x00)")
PIXEL_TAG = b"\xe0\x7f\x10\x00"
TAG_LENGTHS = {"1.2.840.10008.1.2": 8, "1.2.840.10008.1.2.1": 12}  # implicit and explicit little endian
# What an image is instead of a scan, if its type or its series' description matches.
NOT_SCANS = {
    "a localiser": r"^(?!.*stereota).*(locali[sz]|scout|smartbrain|calibration|"
    r"(\b|_|plane)loc(\b|_)|survey|\b3.?pl\b)",
    "a screenshot": r"screen.?(save|shot|capture)",
    "a mosaic of slices": r"mosaic",
    "a DICOM segmentation": r"(?<![a-z])(mask|seg|segmentation)(?![a-z])",
}


def is_dicom(stream: IO[bytes]) -> bool:
    start = stream.read(132)
    stream.seek(0)
    return start[128:] == b"DICM" or bool(BARE_START.match(start))


def header(stream: IO[bytes]) -> Header:
    scan = _read(stream, header_only=True)
    description = str(scan.get("SeriesDescription") or scan.get("ProtocolName") or "").strip()
    if other := _what_else(scan):
        return Header(not_a_scan=other)
    patient = str(scan.get("PatientID") or scan.get("PatientName") or "").strip()
    count, spacing = int(scan.get("NumberOfFrames") or 1), _spacing(scan)
    check_voxels((count, scan.Rows, scan.Columns))
    numbers = (
        _numbers(scan, name) for name in ("EchoNumbers", "TemporalPositionIdentifier", "InstanceNumber")
    )
    return Header(
        frames=count,
        shape=(scan.Rows, scan.Columns),
        spacing=spacing,
        placement=_placement(scan, count, spacing),
        patient="" if re.fullmatch("0{4,}", patient) else patient,
        examination=_plain(scan, "StudyInstanceUID"),
        series=_plain(scan, "SeriesInstanceUID"),
        series_number=sum(_numbers(scan, "SeriesNumber")),
        instance=_plain(scan, "SOPInstanceUID"),
        description=description,
        order=tuple(int(found[0]) if found else 0 for found in numbers),
        raw=_raw_pixels(scan, stream) if count == 1 else None,
    )


def picture(stream: IO[bytes]) -> Values:
    """The first frame, through its window and with square pixels."""
    scan = _read(stream, header_only=False)
    rows, columns = square_shape((scan.Rows, scan.Columns), _spacing(scan))
    check_size(columns, rows)
    count = int(scan.get("NumberOfFrames") or 1)
    check_voxels((count, scan.Rows, scan.Columns))
    check_single(count)
    return resized(_shown(scan, 0, windowed=True), rows, columns)


def stored_frames(stream: IO[bytes], numbers: Sequence[int]) -> Iterator[Values]:
    scan = _read(stream, header_only=False)
    return (_shown(scan, number, windowed=False) for number in numbers)


def raw_frame(stream: IO[bytes], raw: RawPixels) -> Values:
    stream.seek(raw.offset)
    values = np.frombuffer(stream.read(2 * math.prod(raw.shape)), "<i2" if raw.signed else "<u2")
    return (values << raw.unused_bits >> raw.unused_bits).reshape(raw.shape)


def _raw_pixels(scan: "Dataset", stream: IO[bytes]) -> RawPixels | None:
    """Reading the header has left `stream` at the pixels' tag."""
    start, shape = TAG_LENGTHS.get(scan.file_meta.TransferSyntaxUID), (scan.Rows, scan.Columns)
    tag, scaling = (
        stream.read(start or 0),
        _numbers(scan, "RescaleSlope") + _numbers(scan, "RescaleIntercept"),
    )
    is_plain = (
        tag[:4] == PIXEL_TAG
        and int.from_bytes(tag[-4:], "little") == 2 * math.prod(shape)
        and (scan.get("PhotometricInterpretation"), scan.get("BitsAllocated")) == ("MONOCHROME2", 16)
        and scaling in ([], [1, 0])
        and not any(name in scan for name in ("ModalityLUTSequence", "SharedFunctionalGroupsSequence"))
    )
    if not is_plain:
        return None
    return RawPixels(stream.tell(), shape, bool(scan.PixelRepresentation), 16 - scan.BitsStored)


def _what_else(scan: "Dataset") -> str:
    """What the file is, if it is no scan. One that should have an image, and has none, is only damaged."""
    kind = getattr(scan.get("SOPClassUID"), "name", "")
    if "Segmentation" in kind:
        return "a DICOM segmentation"
    is_other_kind = kind and "Image" not in kind and ("Storage" in kind or "Rows" not in scan)
    if is_other_kind or scan.get("Modality") == "DOC":
        return "a DICOM object that is no scan"
    return _by_words(f"{scan.get('ImageType', '')} {scan.get('SeriesDescription', '')}".lower())


@cache
def _by_words(words: str) -> str:
    return next((what for what, pattern in NOT_SCANS.items() if re.search(pattern, words)), "")


def _of_frame(scan: "Dataset", number: int, group: str) -> "Dataset":
    """Where a frame's values are. An enhanced file has them in groups, for each frame or for all."""
    for name, place in (("PerFrameFunctionalGroupsSequence", number), ("SharedFunctionalGroupsSequence", 0)):
        if len(items := scan.get(name) or []) > place and items[place].get(group):
            return items[place][group][0]
    return scan


def _plain(scan: "Dataset", name: str) -> str:
    """A UID or numbers, which are ASCII. Having pydicom convert them takes as long as reading the file."""
    element = scan.get_item(name)
    value = element.value if element is not None else None
    if isinstance(value, bytes):
        return value.decode("ascii", "replace").strip("\0 ")
    return "\\".join(map(str, np.ravel(value))) if value is not None else ""


def _numbers(scan: "Dataset", name: str) -> list[float]:
    """Empty if the tag is absent, or holds anything but numbers."""
    try:
        found = [float(part) for part in _plain(scan, name).split("\\")]
    except ValueError:
        return []
    return found if all(map(math.isfinite, found)) else []


def _spacing(scan: "Dataset") -> tuple[float, float]:
    measures = _of_frame(scan, 0, "PixelMeasuresSequence")
    sizes = _numbers(measures, "PixelSpacing") or _numbers(scan, "PixelAspectRatio")
    return (sizes[0], sizes[1]) if len(sizes) == 2 and min(sizes) > 0 else (1.0, 1.0)


def _placement(scan: "Dataset", count: int, spacing: tuple[float, float]) -> Placement | None:
    cosines = _numbers(_of_frame(scan, 0, "PlaneOrientationSequence"), "ImageOrientationPatient")
    places = [_of_frame(scan, number, "PlanePositionSequence") for number in range(count)]
    origins = [_numbers(place, "ImagePositionPatient") for place in places]
    if len(cosines) != 6 or {*map(len, origins)} != {3} or (count > 1 and places[0] is scan):
        return None
    directions = np.reshape(cosines, (2, 3)) * RAS_TO_DICOM
    if np.abs(directions @ directions.T - np.eye(2)).max() > 0.1:  # an anonymiser has blanked them
        return None
    return Placement(directions.T * spacing[::-1], np.array(origins) * RAS_TO_DICOM)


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
    if not header_only:
        if "Rows" not in scan:
            raise UserError("this DICOM file holds no image")
        for name in ("RescaleSlope", "RescaleIntercept", "VOILUTFunction", "WindowCenter", "WindowWidth"):
            if name in scan and scan[name].is_empty:
                del scan[name]
    return scan


def _stored(scan: "Dataset", number: int) -> Values:
    from pydicom import encaps, pixels

    syntax = scan.file_meta.TransferSyntaxUID
    if not syntax.is_compressed:
        return pixels.pixel_array(scan, index=number)
    options: dict[str, Any] = pixels.as_pixel_options(scan)
    layout = {name: options.pop(name, None) for name in ("number_of_frames", "extended_offsets")}
    frame = encaps.get_frame(scan.PixelData, number, **layout)
    return decompress(syntax, frame, options | {"number_of_frames": 1})


def _shown(scan: "Dataset", number: int, windowed: bool) -> Values:
    from pydicom import pixels

    stored = _stored(scan, number)
    if scan.PhotometricInterpretation == "PALETTE COLOR":
        stored = pixels.apply_color_lut(stored, scan)
    if stored.ndim == 3:
        return luma(stored)
    values, scaling = stored, _of_frame(scan, number, "PixelValueTransformationSequence")
    slope, intercept = scaling.get("RescaleSlope", 1), scaling.get("RescaleIntercept", 0)
    if slope != 1 or intercept != 0 or "ModalityLUTSequence" in scaling:
        values = pixels.apply_modality_lut(stored, scaling)
    if windowed:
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
