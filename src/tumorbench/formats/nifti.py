"""NIfTI volumes, of three or four dimensions. A frame is a plane of the first two axes."""

import gzip
import math
from collections.abc import Iterator, Sequence
from typing import IO, Any

import numpy as np

from tumorbench.errors import UserError
from tumorbench.formats.grid import Grid
from tumorbench.formats.header import Header, Placement
from tumorbench.formats.pixels import Values, check_single, check_size, check_voxels, resized

SUFFIXES = (".nii", ".nii.gz")
MAX_FRAMES = 100_000


def is_nifti(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def header(stream: IO[bytes], name: str) -> Header:
    volume = _open(stream, name)
    columns, rows, count = volume.shape[:3]
    origins = volume.affine[:3, 3] + np.outer(np.arange(count), volume.affine[:3, 2])
    placement = Placement(volume.affine[:3, :2], np.tile(origins, (math.prod(volume.shape[3:]), 1)))
    return Header(frames=len(placement.origins), shape=(rows, columns), placement=placement)


def picture(stream: IO[bytes], name: str) -> Values:
    """A volume of one slice, upright and with square pixels."""
    volume = _open(stream, name)
    check_single(math.prod(volume.shape[2:]))
    grid = Grid(volume.shape[:3], volume.affine, np.arange(float(volume.shape[2])))
    rows, columns = grid.square_shape
    check_size(columns, rows)
    (values,) = grid.upright(np.asarray(volume.dataobj).reshape(grid.shape))
    return resized(np.ascontiguousarray(values), rows, columns)


def stored_frames(stream: IO[bytes], name: str, numbers: Sequence[int]) -> Iterator[Values]:
    """They all have to be of one volume, since only that one is read."""
    volume = _open(stream, name)
    count = volume.shape[2]
    voxels = np.asarray(volume.dataobj.reshape((*volume.shape[:3], -1))[..., numbers[0] // count])
    return (voxels[..., number % count].T for number in numbers)


def _open(stream: IO[bytes], name: str) -> Any:
    import nibabel

    content: Any = gzip.GzipFile(fileobj=stream) if name.lower().endswith(".gz") else stream
    second_version = nibabel.Nifti2Header.may_contain_header(content.read(nibabel.Nifti2Header.sizeof_hdr))
    content.seek(0)
    kind = nibabel.Nifti2Image if second_version else nibabel.Nifti1Image
    volume: Any = kind.from_stream(content)
    check_voxels(volume.shape[:3])
    if math.prod(volume.shape[2:]) > MAX_FRAMES:
        raise UserError(f"it has more than the limit of {MAX_FRAMES:,} slices. Save one volume of it")
    if volume.ndim < 3:
        return kind(volume.dataobj.reshape((*volume.shape, 1, 1)[:3]), volume.affine)
    return volume
