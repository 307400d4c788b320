"""From a decoded image to a square of the store. Preprocessing and prediction share this."""

import cv2
import numpy as np

from tumorbench.arrays import Mask, Pixels
from tumorbench.store.framing import Box, frame, resize
from tumorbench.store.store import Framing


def prepare(image: Pixels, framing: Framing) -> tuple[Pixels, Box]:
    """The store's square for an image, and the part of the image that it shows."""
    return frame(image, framing.size, framing.crop)


def prepare_mask(mask: Mask, shape: tuple[int, ...], box: Box, size: int) -> Mask:
    """Frame a mask, of any resolution, as its image of `shape` was framed."""
    full = cv2.resize(mask.astype(np.uint8) * 255, (shape[1], shape[0]), interpolation=cv2.INTER_LINEAR)
    return resize(np.asarray(full, dtype=np.uint8)[box], size) > 127
