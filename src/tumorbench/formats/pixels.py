"""What all image formats share: the limit on size, square pixels, and the way from any bit depth to eight."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from tumorbench.errors import UserError

Values = NDArray[Any]  # one grey slice, of any numeric type

MAX_PIXELS = 50_000_000
MAX_VOXELS = 300_000_000
TOO_LARGE = f"it is larger than the limit of {MAX_PIXELS:,} pixels an image. Save a smaller copy"


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise UserError(f"at {width:,} x {height:,}, {TOO_LARGE}")


def check_voxels(shape: tuple[int, ...]) -> None:
    if math.prod(shape) > MAX_VOXELS:
        raise UserError(f"it is larger than the limit of {MAX_VOXELS:,} voxels a volume. Save a smaller copy")


def check_single(frames: int) -> None:
    if frames != 1:
        raise UserError(f"it holds {frames} slices, where one picture is expected")


def square_shape(shape: tuple[int, int], spacing: ArrayLike) -> tuple[int, int]:
    """The shape in which pixels of this spacing are square. A spacing that is no length is ignored."""
    sizes = np.ravel(spacing).astype(float)
    if len(sizes) != 2 or not np.all(np.isfinite(sizes) & (sizes > 0)):
        return shape
    first, second = np.rint(sizes / sizes.min() * shape)
    return int(first), int(second)


def resized(values: Values, rows: int, columns: int) -> Values:
    if values.shape == (rows, columns):
        return values
    picture = Image.fromarray(values if values.dtype == np.uint8 else values.astype(np.float32))
    return np.asarray(picture.resize((columns, rows), Image.Resampling.BILINEAR))


def to_eight_bits(values: Values) -> NDArray[np.uint8]:
    """Keep 8-bit values. Map the range of any others onto 0-255, with black for what is not finite."""
    if values.dtype == np.uint8:
        return values
    real = values.astype(np.float64)
    finite = np.isfinite(real)
    low, high = real.min(where=finite, initial=np.inf), real.max(where=finite, initial=-np.inf)
    if not low < high:
        return np.zeros(values.shape, np.uint8)
    return np.rint((np.where(finite, real, low) - low) * (255 / (high - low))).astype(np.uint8)


def luma(rgb: Values) -> Values:
    """Grey from colour, with the weights that JPEG uses, in the same numeric type."""
    return np.rint(rgb[..., :3] @ np.array([0.299, 0.587, 0.114])).astype(rgb.dtype)
