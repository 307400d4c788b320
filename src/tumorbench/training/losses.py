"""Cross-entropy, the hybrid paper's three evidence penalties, and the mask loss."""

import torch
from torch import Tensor
from torch.nn import functional as F

from tumorbench.models.base import Classifier
from tumorbench.models.evidence import EvidenceModel, cell_means, outside_anatomy
from tumorbench.training.augment import Batch


def penalties(maps: Tensor, tumours: Tensor, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """L1, total variation, and positive tumour evidence outside the head, each a mean over positions."""
    variation = maps.diff(dim=2).abs().mean() + maps.diff(dim=3).abs().mean()
    return maps.abs().mean(), variation, outside_anatomy(maps[:, tumours], images).mean()


def mask_loss(maps: Tensor, tumours: Tensor, batch: Batch) -> Tensor:
    """Cross-entropy plus Dice between the mask and the evidence for any tumour, at twice the map's side."""
    assert batch.masks is not None and batch.known is not None
    side = 2 * maps.shape[-1]
    logits = F.interpolate(maps[:, tumours].logsumexp(1, keepdim=True), side, mode="bilinear").flatten(1)
    truth = cell_means(batch.masks, side).flatten(1)
    entropy = F.binary_cross_entropy_with_logits(logits, truth, reduction="none").mean(1)
    found = logits.sigmoid()
    dice = 1 - (2 * (found * truth).sum(1) + 1) / (found.sum(1) + truth.sum(1) + 1)
    return ((entropy + dice) * batch.known).sum() / batch.known.sum().clamp(min=1)


def objective(model: Classifier, batch: Batch) -> tuple[Tensor, Tensor]:
    """The loss to minimise, and the logits."""
    extra = torch.zeros((), device=batch.images.device)
    if isinstance(model, EvidenceModel):
        maps = model.evidence(batch.images)
        logits = model.pool(maps)
        weights = model.settings
        if weights.l1 or weights.tv or weights.outside:
            l1, variation, outside = penalties(maps, model.tumours, batch.images)
            extra = weights.l1 * l1 + weights.tv * variation + weights.outside * outside
        if batch.masks is not None:
            extra = extra + weights.mask_weight * mask_loss(maps, model.tumours, batch)
    else:
        logits = model(batch.images)
    entropy = F.cross_entropy(logits, batch.labels, label_smoothing=model.settings.label_smoothing)
    return entropy + extra, logits
