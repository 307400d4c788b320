"""Score maps against tumour masks."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from tumorbench.arrays import Floats, Mask, Pixels, Rows
from tumorbench.maps.methods import peak_of_one
from tumorbench.models.inference import to_input
from tumorbench.store.store import Store

LEVELS = 20  # Dice is tried at thresholds of 1/20, 2/20 ... 19/20 of the peak
BRIGHT_SIDE = 28  # the bright control sees the image at this size, which blurs vessels away
POINTING, INSIDE, FIRST_DICE = range(3)  # the columns of an image's scores; Dice has one for each threshold


def localise(maps: Tensor, masks: Mask) -> Floats:
    """Score maps in 0..1. Where several pixels share the peak, pointing is the share of them in the mask."""
    scores = []
    for heat, mask in zip(maps.cpu().numpy(), masks, strict=True):
        inside, peak = heat[mask], heat.max()
        pointing = (inside == peak).sum() / (heat == peak).sum()
        share = inside.sum() / heat.sum() if peak > 0 else mask.mean()
        found, right = _pixels_above(heat), _pixels_above(inside)
        scores.append([pointing, share, *(2 * right / (found + len(inside)))])
    return np.array(scores, np.float64)


def _pixels_above(heat: Floats) -> Rows:
    """How many pixels reach each threshold."""
    counts = np.bincount((heat * LEVELS).astype(np.uint8).ravel(), minlength=LEVELS + 1)
    return heat.size - counts.cumsum()[: LEVELS - 1]


def best_threshold(scores: Floats) -> int:
    """The column of the threshold with the best mean Dice."""
    return FIRST_DICE + int(scores[:, FIRST_DICE:].mean(0).argmax())


def chance(masks: Mask) -> Floats:
    """What a map with no information, the same everywhere, scores."""
    area = masks.mean((1, 2))
    return np.column_stack([area, area, *[2 * area / (1 + area)] * (LEVELS - 1)])


def mean_masks(store: Store, rows: Rows) -> Tensor:
    """The fixed control: each class's mean mask over `rows`, with a peak of 1."""
    totals = np.zeros((len(store.classes), *store.images.shape[1:]), np.float32)
    for row in rows[store.has_mask[rows]]:
        totals[store.labels[row]] += store.masks(row)
    return torch.from_numpy(totals / totals.max((1, 2), keepdims=True).clip(1))


def brightened(fixed: Tensor, squares: Pixels) -> Tensor:
    """The bright control: each fixed map times the cube of its image's blurred grey, with a peak of 1."""
    grey = F.interpolate(to_input(torch.from_numpy(squares), BRIGHT_SIDE), squares.shape[-1], mode="bilinear")
    return peak_of_one(fixed * grey[:, 0] ** 3)
