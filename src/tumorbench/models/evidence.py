"""Class evidence maps and their pooling, shared by the hybrid and the lesion model."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tumorbench.models.base import Classifier, Task, in_float32
from tumorbench.models.settings import ModelSettings, Rate, Weight


class EvidenceSettings(ModelSettings):
    sharpness: Rate = 1.0  # of log-sum-exp pooling: the mean near 0, the maximum when large
    mask_weight: Weight = 1.0
    l1: Weight = 0.0  # the weights of the hybrid paper's three penalties
    tv: Weight = 0.0
    outside: Weight = 0.0


class EvidenceModel(Classifier):
    """A classifier whose logits are pooled maps, so that a map is the reason for its prediction."""

    size_step = 16
    settings: EvidenceSettings
    tumours: Tensor

    def __init__(self, settings: EvidenceSettings, task: Task, width: int) -> None:
        super().__init__(settings)
        self.evidence_layer = nn.Conv2d(width, task.classes, 3, padding=1)
        # A buffer, since indexing with a list would make the host wait for a GPU in every step.
        tumours = [index for index in range(task.classes) if index != task.healthy]
        self.register_buffer("tumours", torch.tensor(tumours), persistent=False)

    def features(self, images: Tensor) -> Tensor:
        raise NotImplementedError

    def evidence(self, images: Tensor) -> Tensor:
        """One map for each class: batch x classes x rows x columns."""
        return in_float32(self.evidence_layer, self.features(images))

    def pool(self, maps: Tensor) -> Tensor:
        """Log-sum-exp over positions, scaled so that a constant map pools to its value at any size."""
        flat = maps.flatten(2) * self.settings.sharpness
        return (flat.logsumexp(2) - math.log(flat.shape[2])) / self.settings.sharpness

    def forward(self, images: Tensor) -> Tensor:
        return self.pool(self.evidence(images))


def cell_means(images: Tensor, side: int) -> Tensor:
    """The mean in each of side x side cells. Apple's GPUs pool only cells of a whole number of pixels."""
    if images.shape[-1] % side:
        images = F.interpolate(images, math.ceil(images.shape[-1] / side) * side, mode="bilinear")
    return F.adaptive_avg_pool2d(images, side)


def anatomy(images: Tensor, side: int) -> Tensor:
    """The estimated head, side x side: 1 where tissue lies to the left, the right, above and below."""
    tissue = cell_means(images.float(), side) > 0.08
    inside = torch.ones_like(tissue)
    for axis in (2, 3):
        before = tissue.cumsum(axis)
        inside &= (before > 0) & (tissue.sum(axis, keepdim=True) - before + tissue > 0)
    return inside.float()


def outside_anatomy(maps: Tensor, images: Tensor) -> Tensor:
    """The positive evidence that lies outside the head."""
    return maps.relu() * (1 - anatomy(images, maps.shape[-1]))
