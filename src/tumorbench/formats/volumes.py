"""Read a stack as upright 8-bit slices. DICOM and NIfTI go the same way, so one scan reads alike in both."""

from itertools import groupby
from pathlib import Path

import cv2
import numpy as np

from tumorbench.arrays import Mask, Pixels
from tumorbench.errors import UserError
from tumorbench.formats.grid import Grid
from tumorbench.formats.images import File, marked, stored_frames
from tumorbench.formats.pixels import Values, check_voxels
from tumorbench.formats.stacks import Stack

BRIGHTEST = 99.99  # the percentile that becomes white, so that a few hot voxels do not darken the scan
LEAST_HEAD = 0.25  # of the widest slice's area. Below that, a slice of the vertex shows only scalp and skull


def read_slices(root: File, stack: Stack) -> Pixels:
    """Slices x rows x columns, with square pixels. A DICOM window is not applied, since NIfTI has none."""
    slices = stack.grid.upright(_voxels(root, stack, as_mask=False))
    sample = slices[:, ::4, ::4] if slices.size > 1e5 else slices
    sample = sample[np.isfinite(sample)]
    low, high = np.percentile(sample, [0, BRIGHTEST]) if sample.size else (0, 0)
    scale = 255 / (high - low) if high > low else 0
    found = np.empty((len(slices), *stack.grid.square_shape), np.uint8)
    for number, values in enumerate(slices):
        levels = np.subtract(values, low, dtype=np.float32, order="C")
        levels[~np.isfinite(levels) | (levels < 0)] = 0
        found[number] = cv2.convertScaleAbs(_squared(levels, stack.grid), alpha=scale)
    return found


def read_mask_slices(root: File, stack: Stack) -> Mask:
    slices = stack.grid.upright(marked(_voxels(root, stack, as_mask=True)))
    return np.stack([_squared(mask * np.uint8(255), stack.grid) > 127 for mask in slices])


def shows_head(slices: Pixels) -> Mask:
    """False for the slices beyond the head, and for those that only graze it."""
    sample = slices[:, ::4, ::4]
    areas = (sample > sample.mean()).sum((1, 2))
    return areas >= LEAST_HEAD * areas.max()


def write_mask(slices: Mask, grid: Grid, target: Path) -> None:
    """Upright slices as a NIfTI file that lies over the scan they came from."""
    import nibabel

    voxels, affine = grid.restored(slices)
    volume = nibabel.Nifti1Image(voxels.astype(np.uint8), affine)
    volume.header.set_xyzt_units("mm")
    volume.set_qform(affine, "scanner")  # some viewers read only this form
    nibabel.save(volume, target)


def _squared(values: Values, grid: Grid) -> Values:
    rows, columns = grid.square_shape
    return values if values.shape == (rows, columns) else cv2.resize(values, (columns, rows))


def _voxels(root: File, stack: Stack, as_mask: bool) -> Values:
    """Columns x rows x frames."""
    grid, frames = stack.grid, []
    try:
        check_voxels(grid.shape)
        check_voxels((len(grid.positions()), *grid.square_shape))
    except UserError as error:
        raise UserError(f"{root / stack.files[0]}: {error}") from error
    for file, own in groupby(stack.frames, lambda frame: frame[0]):
        for values in stored_frames(root / file, [number for _, number in own], as_mask, stack.raw.get(file)):
            if values.shape[::-1] != grid.shape[:2]:
                raise UserError(
                    f"{root / file}: it is {values.shape[1]} x {values.shape[0]}, unlike the other slices of "
                    f"its scan ({grid.shape[0]} x {grid.shape[1]}). To use pictures singly, list each one"
                )
            frames.append(values)
    return np.stack(frames).T
