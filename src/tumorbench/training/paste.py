"""Paste lesions into tumour-free images, so that an image's source stops predicting its class."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional as F

from tumorbench.models.evidence import anatomy
from tumorbench.training.augment import Batch, uniform

DECOYS = 0.3  # the share of pastes that carry healthy tissue, so that a seam predicts nothing


def _blur(masks: Tensor) -> Tensor:
    reach = max(masks.shape[-1] // 64, 1)
    return F.avg_pool2d(masks, 2 * reach + 1, 1, reach)


def paste(batch: Batch, share: float, healthy: int, movable: Tensor) -> Batch:
    """Donors come from the same batch, so only training images can give a lesion.

    `movable` says for each class whether its lesions make sense in another head.
    """
    assert batch.masks is not None
    images, labels, count, device = batch.images, batch.labels, len(batch.labels), batch.labels.device
    can_give = movable[labels] & (batch.masks.sum((1, 2, 3)) > 0)
    donor = (torch.rand(count, count, device=device) + can_give).argmax(1)
    lesion, tissue = batch.masks[donor], images[donor]
    alpha = (2 * _blur(lesion)).clamp(max=1)

    side = images.shape[-1]
    head = F.interpolate(anatomy(F.interpolate(images, 64, mode="bilinear"), 16), side, mode="bilinear")
    fits = (lesion * head).sum((1, 2, 3)) >= 0.95 * lesion.sum((1, 2, 3))
    takes = (labels == healthy) & can_give[donor] & fits & (uniform(0, 1, count, device) < share)
    decoy = uniform(0, 1, count, device) < DECOYS
    # A decoy has the lesion's outline, filled from the donor's other side.
    tissue = torch.where(decoy.view(-1, 1, 1, 1), tissue.flip(3), tissue)
    alpha = alpha * (1 - alpha.flip(3) * decoy.view(-1, 1, 1, 1)) * takes.view(-1, 1, 1, 1)

    middle = slice(side // 4, 3 * side // 4)
    brightness = images[:, 0, middle, middle].mean((1, 2)).clamp(min=0.05)
    gain = (brightness / brightness[donor]).clamp(0.6, 1.6).view(-1, 1, 1, 1)
    tumour = takes & ~decoy
    return replace(
        batch,
        images=torch.lerp(images, (tissue * gain).clamp(max=1), alpha),
        labels=torch.where(tumour, labels[donor], labels),
        masks=torch.where(tumour.view(-1, 1, 1, 1), lesion, batch.masks),
    )
