"""The hybrid paper's baselines that are not timm models."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from tumorbench.models.base import Classifier, in_float32
from tumorbench.models.evidence import conv_block
from tumorbench.settings.run import Architecture


class Constant(Classifier):
    """Always answers the healthy class."""

    logits: Tensor

    def __init__(self, classes: int, healthy: int) -> None:
        super().__init__()
        self.register_buffer("logits", torch.eye(classes)[healthy])

    def forward(self, images: Tensor) -> Tensor:
        return self.logits + 0 * images[:, 0, 0, :1]


class Cnn(Classifier):
    def __init__(self, arch: Architecture, classes: int) -> None:
        super().__init__()
        self.blocks = nn.Sequential(
            *(
                nn.Sequential(conv_block(inputs, outputs, nn.ReLU), nn.MaxPool2d(2))
                for inputs, outputs in pairwise((1, 32, 64, 128, 256))
            )
        )
        self.hidden = nn.Sequential(
            nn.Flatten(), nn.Linear(256 * (arch.size // 16) ** 2, 512), nn.ReLU(), nn.Dropout(arch.dropout)
        )
        self.head = nn.Linear(512, classes)

    def forward(self, images: Tensor) -> Tensor:
        return in_float32(self.head, self.hidden(self.blocks(images)))

    def layers(self) -> dict[str, nn.Module]:
        return {"early": self.blocks[1], "middle": self.blocks[2], "last": self.blocks[3]}
