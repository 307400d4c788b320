"""The lesion model: the hybrid's evidence head on a pretrained convolutional trunk."""

from typing import Literal

import torch
from pydantic import PositiveInt
from timm.models.resnet import ResNet
from torch import Tensor, nn
from torch.nn import functional as F

from tumorbench.errors import UserError
from tumorbench.models.base import Task, conv_block
from tumorbench.models.evidence import EvidenceModel, EvidenceSettings
from tumorbench.models.settings import Weight
from tumorbench.models.trunk import Normalise, TrunkModel, TrunkSettings, create_trunk

HEALTHY_LOGIT = -2.0  # what a tumour class's pooled evidence has to exceed
DARKEST = 0.1  # the grey below which the brightness prior stops falling


class Settings(EvidenceSettings, TrunkSettings):
    width: PositiveInt = 48  # of the decoder
    stride: Literal[4, 8, 16] = 8  # of the evidence map
    brightness: Weight = 0.0  # how much the evidence favours bright tissue, when no masks are used


class Model(EvidenceModel, TrunkModel):
    """Sums the trunk's stages from the coarsest down to `stride`. Healthy means no evidence of a tumour."""

    settings: Settings
    is_healthy: Tensor

    def __init__(self, settings: Settings, task: Task) -> None:
        super().__init__(settings, task, settings.width)
        self.trunk = create_trunk(settings, task.initialise, num_classes=0)
        self.normalise = Normalise(self.trunk.pretrained_cfg, settings.channels)
        stages = [info for info in self.trunk.feature_info if info["reduction"] >= 4][: settings.depth]
        if len(stages) < (settings.depth or 0):
            raise UserError(
                f"{settings.tag} has only {len(stages)} stages, so its depth cannot be {settings.depth}."
            )
        used = [info for info in stages if info["reduction"] >= settings.stride]
        if len(used) < 2 or not hasattr(self.trunk, "forward_intermediates"):
            raise UserError(
                f"The lesion model needs a convolutional trunk with two stages at stride {settings.stride} "
                f"or more. {settings.tag} at depth {settings.depth} is not one."
            )
        self.shift = settings.stride // 2 if isinstance(self.trunk, ResNet) else 0
        self.first_stage = stages[0]["module"]
        self.last_stage = used[-1]["module"]
        self.indices = [self.trunk.feature_info.index(info) for info in used]
        self.trunk.prune_intermediate_layers(self.indices)
        self.lateral = nn.ModuleList(  # normalised, since a trunk's stages can differ a hundredfold in scale
            nn.Sequential(
                nn.Conv2d(info["num_chs"], settings.width, 1, bias=False), nn.BatchNorm2d(settings.width)
            )
            for info in used
        )
        self.refine = nn.Sequential(
            conv_block(settings.width, settings.width, nn.ReLU), nn.Dropout2d(settings.dropout)
        )
        is_healthy = [index == task.healthy for index in range(task.classes)]
        self.register_buffer("is_healthy", torch.tensor(is_healthy), persistent=False)
        nn.init.constant_(self.evidence_layer.bias, HEALTHY_LOGIT)  # type: ignore[arg-type]

    def features(self, images: Tensor) -> Tensor:
        # A ResNet centres each cell on the top left pixel of its square. Moving the image by half a cell
        # puts the map where the image is.
        images = F.pad(images[..., self.shift :, self.shift :], (0, self.shift, 0, self.shift))
        stages = self.trunk.forward_intermediates(
            self.normalise(images), indices=self.indices, stop_early=True, intermediates_only=True
        )
        merged = self.lateral[-1](stages[-1])
        for index in reversed(range(len(stages) - 1)):
            finer = self.lateral[index](stages[index])
            merged = finer + self._doubled(merged, finer.shape[-1])
        features: Tensor = self.refine(merged)
        return features

    def _doubled(self, coarse: Tensor, side: int) -> Tensor:
        """A stage at the next finer one's `side`, which can be a cell more or less than double."""
        if self.shift:
            padded = F.pad(coarse, (0, 1, 0, 1), mode="replicate")
            fine = F.interpolate(padded, 2 * coarse.shape[-1] + 1, mode="bilinear", align_corners=True)
        else:
            fine = F.interpolate(coarse, scale_factor=2, mode="bilinear")
        if (missing := side - fine.shape[-1]) > 0:
            fine = F.pad(fine, (0, missing, 0, missing), mode="replicate")
        return fine[..., :side, :side]

    def evidence(self, images: Tensor) -> Tensor:
        maps = super().evidence(images)
        if self.settings.brightness:
            grey = F.interpolate(F.avg_pool2d(images, self.settings.stride), maps.shape[2:], mode="bilinear")
            maps = maps + self.settings.brightness * (2 * grey.float().clamp(min=DARKEST)).log()
        return maps.masked_fill(self.is_healthy[:, None, None], HEALTHY_LOGIT)

    def ignored(self, has_masks: bool) -> set[str]:
        names = super().ignored(has_masks)
        # Masks show the tumour better than its brightness does.
        return names | {"brightness"} if has_masks and self.settings.masks else names

    def layers(self) -> dict[str, nn.Module]:
        early, middle = (self.trunk.get_submodule(name) for name in (self.first_stage, self.last_stage))
        return {"early": early, "middle": middle, "last": self.refine}
