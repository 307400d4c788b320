"""The one interface that training, explaining, prediction and export see."""

from math import isqrt

import torch
from torch import Tensor, nn


class Classifier(nn.Module):
    """Maps grey images in 0..1, batch x 1 x size x size, to float32 logits."""

    size_step = 0  # the model takes any input size that is a multiple of this; 0 if only its own
    prefix_tokens = 0  # class and register tokens ahead of the patches
    channels_last = False  # whether its 4-D activations end with the channel axis

    def layers(self) -> dict[str, nn.Module]:
        """Layers with a spatial output that the logits depend on: `early`, `middle` and `last`."""
        return {}

    def grid(self, activation: Tensor) -> Tensor:
        """The output of one of `layers`, as batch x channels x rows x columns."""
        if activation.ndim == 3:
            patches = activation[:, self.prefix_tokens :]
            side = isqrt(patches.shape[1])
            return patches.unflatten(1, (side, side)).permute(0, 3, 1, 2)
        return activation.permute(0, 3, 1, 2) if self.channels_last else activation


def in_float32(layer: nn.Module, features: Tensor) -> Tensor:
    """Apply an output layer at full precision: half-precision logits would tie."""
    with torch.autocast(features.device.type, enabled=False):
        output: Tensor = layer(features.float())
    return output
