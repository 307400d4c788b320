"""Paint tumours out, for the shortcut check."""

import cv2
import numpy as np

from tumorbench.arrays import Mask, Pixels, Rows
from tumorbench.store.store import Store

MARGIN = 3 / 224  # painted around the mask, as a share of the side
MOST_OVERLAP = 0.1  # of a tumour with its mirror image. One on the midline has no other side


def erasable(store: Store, rows: Rows, healthy: int | None) -> Rows:
    """The images whose tumour has a mask, and lies to one side."""
    tumours = rows[store.has_mask[rows] & (store.labels[rows] != healthy)]
    masks = (store.masks(row) for row in tumours)
    return tumours[
        np.array([(mask & mask[:, ::-1]).sum() <= MOST_OVERLAP * mask.sum() for mask in masks], bool)
    ]


def painted(square: Pixels, mask: Mask) -> tuple[Pixels, Pixels]:
    """The image without its tumour, and the control: the same shape painted out on the other side."""
    reach = max(round(MARGIN * len(mask)), 1)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * reach + 1, 2 * reach + 1))
    region = cv2.dilate(mask.astype(np.uint8), disc)
    erased, control = (
        np.asarray(cv2.inpaint(square, where, reach, cv2.INPAINT_TELEA), np.uint8)
        for where in (region, region[:, ::-1] * ~mask)
    )
    return erased, control


def painted_pairs(store: Store, rows: Rows) -> Pixels:
    """Each image's erased square, followed by its control."""
    return np.concatenate([painted(store.squares(row), store.masks(row)) for row in rows])
