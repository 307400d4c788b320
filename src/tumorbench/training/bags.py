"""Which slices of a scan a training step sees, when only the whole scan has a label."""

import numpy as np
import torch
from torch import Tensor

from tumorbench.arrays import Rows, spaced
from tumorbench.models.pooling import leads
from tumorbench.models.scans import BAG, SPREAD, SUSPECTS

MOST_VISITS = 6  # to one scan in an epoch
MEMORY = 0.5  # the weight of a slice's earlier suspicion against its latest


def visits(lengths: Rows) -> Rows:
    """How often an epoch draws each example: enough to show about as many slices as it has."""
    return (-(-lengths // BAG)).clip(max=MOST_VISITS)


class Bags:
    """A bag has slices at even steps from a random start, and those that have looked most telling so far."""

    def __init__(self, slices: int, healthy: int | None) -> None:
        self.suspicion, self.healthy = torch.zeros(slices), healthy

    def draw(self, start: int, length: int) -> Rows:
        if length <= BAG:
            return np.arange(start, start + length)
        shuffled = start + torch.randperm(length)  # so that ties fall at random
        suspects = shuffled[self.suspicion[shuffled].topk(SUSPECTS).indices]
        return np.r_[start + spaced(length, SPREAD, torch.rand(1).item()), suspects]

    def record(self, slices: Rows, logits: Tensor) -> None:
        found = leads(logits.detach(), self.healthy).cpu()
        if self.healthy is not None:
            found[:, self.healthy] = -torch.inf
        once, first = np.unique(slices, return_index=True)
        self.suspicion[once] = torch.lerp(found[first].amax(1), self.suspicion[once], MEMORY)
