"""NIfTI volumes, as axial slices in radiological orientation."""

import gzip
import math
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from tumorbench.errors import UserError
from tumorbench.formats.pixels import Values, check_size, resized, square_shape

SUFFIXES = (".nii", ".nii.gz")
MAX_VOXELS = 300_000_000


def is_nifti(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def frames(stream: IO[bytes], compressed: bool) -> tuple[int, Iterator[Values]]:
    """Slices from the neck upwards, with the face at the top and the patient's right on the left."""
    import nibabel

    content: Any = gzip.GzipFile(fileobj=stream) if compressed else stream
    second_version = nibabel.Nifti2Header.may_contain_header(content.read(nibabel.Nifti2Header.sizeof_hdr))
    content.seek(0)
    volume = (nibabel.Nifti2Image if second_version else nibabel.Nifti1Image).from_stream(content)
    if (series := math.prod(volume.shape[3:])) > 1:
        raise UserError(f"it holds {series} volumes. Save the one to read as a file of its own")
    if math.prod(volume.shape) > MAX_VOXELS:
        raise UserError(f"it is larger than the limit of {MAX_VOXELS:,} voxels a volume. Save a smaller copy")

    shape = (*volume.shape, 1, 1)[:3]
    orientation = nibabel.io_orientation(volume.affine)
    axes = np.argsort(orientation[:, 0])  # the stored axes that run to the right, to the front and upwards
    width, height, count = np.take(shape, axes)
    spacing = nibabel.affines.voxel_sizes(volume.affine)[axes[:2]]
    columns, rows = square_shape((width, height), spacing)
    check_size(columns, rows)

    def slices() -> Iterator[Values]:
        voxels = nibabel.apply_orientation(np.asarray(volume.dataobj).reshape(shape), orientation)
        for number in range(count):
            yield resized(np.ascontiguousarray(voxels[::-1, ::-1, number].T), rows, columns)

    return int(count), slices()
