"""Class evidence maps and their pooling, shared by the hybrid and the lesion model."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tumorbench.models.base import Classifier, in_float32


def conv_block(inputs: int, outputs: int, activation: type[nn.Module]) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs), activation()
    )


class EvidenceModel(Classifier):
    """A classifier whose logits are pooled maps, so that a map is the reason for its prediction."""

    size_step = 16
    tumours: Tensor

    def __init__(self, width: int, classes: int, healthy: int | None, sharpness: float) -> None:
        super().__init__()
        self.evidence_layer = nn.Conv2d(width, classes, 3, padding=1)
        self.healthy = healthy
        # A buffer, since indexing with a list would make the host wait for a GPU in every step.
        self.register_buffer("tumours", torch.tensor([i for i in range(classes) if i != healthy]), False)
        self.sharpness = sharpness

    def features(self, images: Tensor) -> Tensor:
        raise NotImplementedError

    def evidence(self, images: Tensor) -> Tensor:
        """One map for each class: batch x classes x rows x columns."""
        return in_float32(self.evidence_layer, self.features(images))

    def pool(self, maps: Tensor) -> Tensor:
        """Log-sum-exp over positions, scaled so that a constant map pools to its value at any size."""
        flat = maps.flatten(2) * self.sharpness
        return (flat.logsumexp(2) - math.log(flat.shape[2])) / self.sharpness

    def forward(self, images: Tensor) -> Tensor:
        return self.pool(self.evidence(images))


def anatomy(images: Tensor, side: int) -> Tensor:
    """The estimated head, side x side: 1 where tissue lies to the left, the right, above and below."""
    tissue = F.adaptive_avg_pool2d(images.float(), side) > 0.08
    inside = torch.ones_like(tissue)
    for axis in (2, 3):
        before = tissue.cumsum(axis)
        inside &= (before > 0) & (tissue.sum(axis, keepdim=True) - before + tissue > 0)
    return inside.float()


def outside_anatomy(maps: Tensor, images: Tensor) -> Tensor:
    """The positive evidence that lies outside the head."""
    return maps.relu() * (1 - anatomy(images, maps.shape[-1]))
