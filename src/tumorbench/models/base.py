"""The one interface that training, explaining, prediction and export see."""

from math import isqrt
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tumorbench.models.run import Code
from tumorbench.models.settings import ModelSettings


class Task(NamedTuple):
    classes: int
    healthy: int | None  # the index of the tumour-free class, if the data has one
    initialise: bool  # whether to load pretrained weights, where the settings ask for them
    code: Code | None = None  # of a user's network


class Classifier(nn.Module):
    """Maps grey images in 0..1, batch x 1 x size x size, to float32 logits."""

    size_step = 0  # the model takes any input size that is a multiple of this; 0 if only its own
    transformer_blocks = 0  # of global attention over patches
    prefix_tokens = 0  # class and register tokens ahead of the patches
    channels_last = False  # whether its 4-D activations end with the channel axis
    memory_format = torch.channels_last

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        self.settings = settings

    def layers(self) -> dict[str, nn.Module]:
        """Layers with a spatial output that the logits depend on: `last`, and any `early` and `middle`."""
        return {}

    def grid(self, activation: Tensor) -> Tensor:
        """The output of one of `layers`, as batch x channels x rows x columns."""
        if activation.ndim == 3:
            patches = activation[:, self.prefix_tokens :]
            side = isqrt(patches.shape[1])
            return patches.unflatten(1, (side, side)).permute(0, 3, 1, 2)
        return activation.permute(0, 3, 1, 2) if self.channels_last else activation

    def ignored(self, has_masks: bool) -> set[str]:
        """The family's settings that have no effect on this model, given data with or without masks."""
        names = set() if self.size_step else {"start_scale"}
        if not self.settings.masks:
            names |= {"paste", "mask_weight"}
        elif not has_masks:
            names |= {"masks", "paste", "mask_weight"}
        return names

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        """For each example, or their mean. That of an example with a negative label is not used."""
        smoothing = self.settings.label_smoothing
        return F.cross_entropy(logits, labels.clamp(min=0), reduction="none", label_smoothing=smoothing)

    def freeze(self) -> None:
        """Fix the weights that training must leave as they are."""

    def no_weight_decay(self) -> set[str]:
        return set()

    def lr_scale(self, parameter: str) -> float:
        return 1.0


def in_float32(layer: nn.Module, features: Tensor) -> Tensor:
    """Apply an output layer at full precision: half-precision logits would tie."""
    with torch.autocast(features.device.type, enabled=False):
        output: Tensor = layer(features.float())
    return output


def conv_block(inputs: int, outputs: int, activation: type[nn.Module]) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs), activation()
    )
