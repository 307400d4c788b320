"""Cross-entropy, the hybrid paper's three evidence penalties, and the mask loss."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from tumorbench.models.base import Classifier
from tumorbench.models.evidence import EvidenceModel, cell_means, outside_anatomy
from tumorbench.models.pooling import pool
from tumorbench.training.augment import Batch
from tumorbench.training.examples import NO_CLASS

FINE_MAP = 64  # cells a side


def penalties(maps: Tensor, tumours: Tensor, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """L1, total variation, and positive tumour evidence outside the head, each a mean over positions."""
    variation = maps.diff(dim=2).abs().mean() + maps.diff(dim=3).abs().mean()
    return maps.abs().mean(), variation, outside_anatomy(maps[:, tumours], images).mean()


def mask_loss(maps: Tensor, tumours: Tensor, batch: Batch) -> Tensor:
    """Cross-entropy plus Dice between the mask and the evidence for any tumour. A coarse map is doubled."""
    assert batch.masks is not None and batch.known is not None
    side = maps.shape[-1] * (2 if maps.shape[-1] < FINE_MAP else 1)
    logits = F.interpolate(maps[:, tumours].logsumexp(1, keepdim=True), side, mode="bilinear").flatten(1)
    truth = cell_means(batch.masks, side).flatten(1)
    entropy = F.binary_cross_entropy_with_logits(logits, truth, reduction="none").mean(1)
    found = logits.sigmoid()
    dice = 1 - (2 * (found * truth).sum(1) + 1) / (found.sum(1) + truth.sum(1) + 1)
    return ((entropy + dice) * batch.known).sum() / batch.known.sum().clamp(min=1)


class Step(NamedTuple):
    loss: Tensor
    logits: Tensor  # for each example, which may be a bag
    labels: Tensor
    slice_logits: Tensor


def objective(model: Classifier, batch: Batch, healthy: int | None) -> Step:
    extra = torch.zeros((), device=batch.images.device)
    if isinstance(model, EvidenceModel):
        maps = model.evidence(batch.images)
        logits = model.pool(maps)
        settings = model.settings
        if settings.l1 or settings.tv or settings.outside:
            l1, variation, outside = penalties(maps, model.tumours, batch.images)
            extra = settings.l1 * l1 + settings.tv * variation + settings.outside * outside
        if batch.masks is not None:
            extra = extra + settings.mask_weight * mask_loss(maps, model.tumours, batch)
    else:
        logits = model(batch.images)
    slice_logits, labels, weights = logits, batch.labels, torch.ones_like(logits[:, 0])
    if batch.bags:
        logits = torch.stack([pool(bag, healthy) for bag in logits.split(batch.bags)])
        labels = torch.stack([bag[0] for bag in labels.split(batch.bags)])
        weights = logits.new_tensor(batch.bags)  # or a scan would count no more than one slice of another
    entropy = torch.where(labels == NO_CLASS, -logits.log_softmax(1).mean(1), model.loss(logits, labels))
    return Step((entropy * weights).sum() / weights.sum() + extra, logits, labels, slice_logits)
