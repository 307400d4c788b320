"""Paint a heat map on its scan."""

import cv2
import numpy as np

from tumorbench.arrays import Floats, Pixels


def overlay(grey: Pixels, heat: Floats) -> Pixels:
    """An RGB picture. `heat` has the scan's shape and runs from 0, which leaves it unpainted, to 1."""
    colour = cv2.applyColorMap((heat * 255).astype(np.uint8), cv2.COLORMAP_INFERNO)[..., ::-1]
    opacity = 0.6 * heat[..., None]
    return np.asarray((1 - opacity) * grey[..., None] + opacity * colour, np.uint8)
