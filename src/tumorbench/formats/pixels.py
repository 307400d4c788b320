"""What all image formats share: the limit on size, and the way from any bit depth to eight."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tumorbench.errors import UserError

Values = NDArray[Any]  # one grey slice, of any numeric type

MAX_PIXELS = 50_000_000
TOO_LARGE = f"it is larger than the limit of {MAX_PIXELS:,} pixels an image. Save a smaller copy"


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise UserError(f"at {width:,} x {height:,}, {TOO_LARGE}")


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
