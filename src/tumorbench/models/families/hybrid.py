"""The hybrid paper's model: a CNN stem, three CvT stages, and a refinement into evidence maps."""

from typing import Any

from pydantic import PositiveInt
from timm.layers import LayerNorm2d
from torch import Tensor, nn
from torch.nn import functional as F

from tumorbench.models.base import Task, conv_block
from tumorbench.models.evidence import EvidenceModel, EvidenceSettings


class Settings(EvidenceSettings):
    searched = EvidenceSettings.searched | {"dropout", "width"}
    width: PositiveInt = 48  # the CNN's features

    def suggest(self, trial: Any) -> dict[str, Any]:
        return {
            "dropout": trial.suggest_float("dropout", 0, 0.4, step=0.05),
            "width": trial.suggest_categorical("width", [32, 48, 64, 96]),
        }


class CvtStage(nn.Module):
    """A convolutional token embedding, then one block whose attention has convolutional projections."""

    fused_attn = True  # named as in timm, so that one switch serves every model

    def __init__(self, inputs: int, width: int, heads: int, stride: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        # An even kernel at stride 2 keeps each token centred on its cell, so the maps are not shifted.
        self.embed = nn.Sequential(nn.Conv2d(inputs, width, 2 + stride, stride, 1), LayerNorm2d(width))
        self.norm = LayerNorm2d(width)
        # As in CvT, keys and values come from a grid of half the side.
        self.query, self.key, self.value = (
            nn.Sequential(
                nn.Conv2d(width, width, 3, step, 1, groups=width, bias=False),
                nn.BatchNorm2d(width),
                nn.Conv2d(width, width, 1),
            )
            for step in (1, 2, 2)
        )
        self.project = nn.Sequential(nn.Linear(width, width), nn.Dropout(dropout))
        self.mlp = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, 4 * width),
            nn.GELU(),
            nn.Linear(4 * width, width),
            nn.Dropout(dropout),
        )

    def forward(self, x: Tensor) -> Tensor:
        x = self.embed(x)
        normed = self.norm(x)
        q, k, v = (  # batch x heads x tokens x channels
            part(normed).flatten(2).unflatten(1, (self.heads, -1)).transpose(2, 3)
            for part in (self.query, self.key, self.value)
        )
        if self.fused_attn:
            mixed = F.scaled_dot_product_attention(q.contiguous(), k.contiguous(), v.contiguous())
        else:
            mixed = (q * q.shape[-1] ** -0.5 @ k.transpose(2, 3)).softmax(-1) @ v
        tokens = x.flatten(2).transpose(1, 2) + self.project(mixed.transpose(1, 2).flatten(2))
        tokens = tokens + self.mlp(tokens)
        return tokens.unflatten(1, x.shape[2:]).permute(0, 3, 1, 2)


class Model(EvidenceModel):
    def __init__(self, settings: Settings, task: Task) -> None:
        super().__init__(settings, task, width=64)
        self.stem = nn.Sequential(
            conv_block(1, 32, nn.GELU),
            nn.MaxPool2d(2),
            conv_block(32, 48, nn.GELU),
            nn.MaxPool2d(2),
            conv_block(48, settings.width, nn.GELU),
        )
        self.stages = nn.Sequential(
            CvtStage(settings.width, 64, heads=1, stride=2, dropout=settings.dropout),
            CvtStage(64, 80, heads=2, stride=2, dropout=settings.dropout),
            CvtStage(80, 96, heads=2, stride=1, dropout=settings.dropout),
        )
        self.refine = nn.Sequential(nn.Upsample(scale_factor=2, mode="bilinear"), conv_block(96, 64, nn.GELU))

    def features(self, images: Tensor) -> Tensor:
        features: Tensor = self.refine(self.stages(self.stem(images)))
        return features

    def layers(self) -> dict[str, nn.Module]:
        return {"early": self.stem, "middle": self.stages[1], "last": self.refine}
