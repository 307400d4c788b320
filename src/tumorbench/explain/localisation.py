"""Score maps against tumour masks."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from tumorbench.data.store import Rows, Store
from tumorbench.models.inference import to_input
from tumorbench.training.augment import draw_matrices

LEVELS = 20  # Dice is tried at thresholds of 1/20, 2/20 ... 19/20 of the peak
BRIGHT_SIDE = 28  # the bright control sees the image at this size, which blurs vessels away
Scores = NDArray[np.float64]  # for each image: pointing, the share inside, then Dice at each threshold


def localise(maps: Tensor, masks: NDArray[np.bool_]) -> Scores:
    """Score maps in 0..1. Where several pixels share the peak, pointing is the share of them in the mask."""
    scores = []
    for heat, mask in zip(maps.cpu().numpy(), masks, strict=True):
        inside, peak = heat[mask], heat.max()
        pointing = (inside == peak).sum() / (heat == peak).sum()
        share = inside.sum() / heat.sum() if peak > 0 else mask.mean()
        found, right = (
            np.bincount((part * LEVELS).astype(np.uint8).ravel(), minlength=LEVELS + 1)[::-1].cumsum()[
                -2:0:-1
            ]
            for part in (heat, inside)
        )
        scores.append([pointing, share, *(2 * right / (found + len(inside)))])
    return np.array(scores, np.float64)


def best_level(scores: Scores) -> int:
    """The column of the threshold with the best mean Dice."""
    return 2 + int(scores[:, 2:].mean(0).argmax())


def chance(masks: NDArray[np.bool_]) -> Scores:
    """What a map with no information, the same everywhere, scores."""
    area = masks.mean((1, 2))
    return np.column_stack([area, area, *[2 * area / (1 + area)] * (LEVELS - 1)])


def mean_masks(store: Store, rows: Rows) -> Tensor:
    """The fixed control: each class's mean mask over `rows`, with a peak of 1."""
    totals = np.zeros((len(store.classes), *store.images.shape[1:]), np.float32)
    for row in rows[store.has_mask[rows]]:
        totals[store.labels[row]] += store.masks(row)
    return torch.from_numpy(totals / totals.max((1, 2), keepdims=True).clip(1))


def brightened(fixed: Tensor, squares: NDArray[np.uint8]) -> Tensor:
    """The bright control: each fixed map times the cube of its image's blurred grey, with a peak of 1."""
    grey = F.interpolate(to_input(torch.from_numpy(squares), BRIGHT_SIDE), squares.shape[-1], mode="bilinear")
    heat = fixed * grey[:, 0] ** 3
    return heat / heat.amax((1, 2), keepdim=True).clamp(min=1e-30)


def lesion_loss(
    store: Store, rows: Rows, augment: str, whole_frame: bool, draws: int = 20
) -> dict[str, float]:
    """How often an augmentation's crop keeps none of the lesion, and how often under half.

    With `whole_frame` the crop is taken from the original image, not from the store's box around the head.
    """
    torch.manual_seed(0)
    kept = []
    for row in rows:
        places = (np.argwhere(store.masks(row))[:, ::-1] + 0.5) / store.framing.size  # x and y, in 0..1
        if whole_frame:
            start, stop = store.boxes[row].reshape(2, 2).T
            places = start + places * (stop - start)
        matrices = draw_matrices(augment, draws, torch.device("cpu")).numpy()
        shown = np.linalg.inv(matrices[:, :, :2]) @ (2 * places.T - 1 - matrices[:, :, 2:])
        kept.append((np.abs(shown) <= 1).all(1).mean(1))
    shares = np.concatenate(kept)
    return {"lost": float((shares == 0).mean()), "halved": float((shares < 0.5).mean())}
