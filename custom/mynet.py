from itertools import pairwise

from torch import nn

SETTINGS = {"size": 96, "epochs": 12, "optimizer": "muon", "lr": 3e-3}  # optional


def block(inputs: int, outputs: int) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, 3, stride=2, padding=1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


def build(classes: int) -> nn.Module:
    """Takes batch x 1 x size x size in 0..1, and gives batch x classes of logits."""
    blocks = [block(inputs, outputs) for inputs, outputs in pairwise([1, 32, 64, 96, 128])]
    return nn.Sequential(*blocks, nn.AdaptiveMaxPool2d(1), nn.Flatten(), nn.Linear(128, classes))
