"""Paint a heat map on its scan."""

import cv2
import numpy as np

from tumorbench.arrays import Floats, Pixels

OPACITY = 0.6  # at the peak
_LEVELS = np.arange(256, dtype=np.uint8)
# Red, green, blue and opacity for each of a map's levels.
HEAT_COLOURS = np.column_stack(
    [cv2.applyColorMap(_LEVELS[:, None], cv2.COLORMAP_INFERNO)[:, 0, ::-1], OPACITY * _LEVELS]
).astype(np.uint8)


def overlay(grey: Pixels, heat: Floats) -> Pixels:
    """An RGB picture. `heat` has the scan's shape and runs from 0, which leaves it unpainted, to 1."""
    colour, opacity = HEAT_COLOURS[(heat * 255).astype(np.uint8), :3], OPACITY * heat[..., None]
    return np.asarray((1 - opacity) * grey[..., None] + opacity * colour, np.uint8)
