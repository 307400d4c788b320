"""A frozen DINOv2, with a small head that finds the lesion and names it from the features under it."""

from typing import Literal

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from tumorbench.errors import UserError
from tumorbench.models.base import Task, conv_block, in_float32
from tumorbench.models.evidence import EvidenceModel, EvidenceSettings
from tumorbench.models.families import timm
from tumorbench.models.frozen import FeatureCache
from tumorbench.models.settings import Share
from tumorbench.models.trunk import Normalise, TrunkModel, TrunkSettings, create_trunk

UPSCALE = 4  # the map's cells across one patch
HIDDEN = 256  # units of the classifier
USUAL_ODDS = -2.0  # pooled over the map, between those of a lesion and of none
# How far the map moves the healthy class. At 0 the model fails the shortcut check; at 1 it loses 3 points.
MAP_WEIGHT = 0.3


class Settings(EvidenceSettings, TrunkSettings):
    width: PositiveInt = 64  # of the mask head
    # An altered image would need features of its own.
    augment: Literal["none", "mri", "imagenet"] = "none"
    paste: Share = 0.0


class Model(EvidenceModel, TrunkModel):
    size_step = 0
    settings: Settings
    is_healthy: Tensor

    def __init__(self, settings: Settings, task: Task) -> None:
        super().__init__(settings, task, settings.width)
        self.trunk = create_trunk(settings, task.initialise, num_classes=0, **timm.size_arguments(settings))
        if not timm.cut_to_depth(self.trunk, settings):
            raise UserError(
                f"dino needs a vision transformer with global attention. {settings.tag} is not one."
            )
        self.trunk.requires_grad_(False)
        self.normalise = Normalise(self.trunk.pretrained_cfg, settings.channels)
        self.cache = FeatureCache(self.trunk)
        self.prefix_tokens = self.trunk.num_prefix_tokens

        channels, width = self.trunk.num_features, settings.width
        self.tokens = nn.Identity()  # where heat maps read the trunk
        self.project = nn.Linear(channels, width, bias=False)
        self.activate = nn.Sequential(nn.BatchNorm2d(width), nn.ReLU())
        self.compare = conv_block(2 * width, width, nn.ReLU)
        self.refine = conv_block(width, width, nn.ReLU)
        self.refined = nn.Identity()
        self.evidence_layer = nn.Conv2d(width, UPSCALE**2, 1)
        nn.init.constant_(self.evidence_layer.bias, -3)  # type: ignore[arg-type]
        self.head = nn.Sequential(
            nn.BatchNorm1d(4 * channels, affine=False),
            nn.Dropout(settings.dropout),
            nn.Linear(4 * channels, HIDDEN),
            nn.GELU(),
            nn.Dropout(settings.dropout),
            nn.Linear(HIDDEN, task.classes),
        )
        nn.init.zeros_(self.head[-1].weight)  # type: ignore[arg-type]
        is_healthy = [index == task.healthy for index in range(task.classes)]
        self.register_buffer("is_healthy", torch.tensor(is_healthy), persistent=False)

    @torch.no_grad()
    def _encode(self, levels: Tensor) -> Tensor:
        return self.trunk.forward_features(self.normalise(levels / 255)).half()

    def evidence(self, images: Tensor) -> Tensor:
        """A tumour class's map is the odds of a lesion at each place, plus that class's log-share."""
        tokens = self.tokens(self.cache.get((images * 255).round(), self._encode))
        features = self.activate(self.grid(self.project(tokens)))
        # A head is nearly symmetric, so each place is seen beside its mirror image.
        features = features + self.compare(torch.cat([features, features.flip(3)], 1))
        features = self.refined(features + self.refine(features))
        odds = F.pixel_shuffle(in_float32(self.evidence_layer, features), UPSCALE)

        # With masks, they alone teach the map. Without, the labels do, as attention.
        found = odds.detach() if self.settings.masks else odds
        lesion = F.avg_pool2d(found.sigmoid(), UPSCALE)
        around = F.max_pool2d(lesion, 3, 1, 1) - lesion
        weights = torch.cat([torch.ones_like(lesion), lesion, around], 1).flatten(2) + 1e-4
        pooled = weights / weights.sum(2, keepdim=True) @ tokens[:, self.prefix_tokens :]
        logits = in_float32(self.head, torch.cat([tokens[:, 0], pooled.flatten(1).float()], 1))
        shares = logits - logits[:, self.tumours].logsumexp(1, keepdim=True)

        healthy = self.pool(odds) - MAP_WEIGHT * (self.pool(odds.detach()) - USUAL_ODDS)
        places = torch.where(self.is_healthy[:, None, None], healthy[..., None, None], odds)
        return places + shares[..., None, None]

    def ignored(self, has_masks: bool) -> set[str]:
        return super().ignored(has_masks) | {"augment", "paste", "freeze", "head_lr_scale"}

    def layers(self) -> dict[str, nn.Module]:
        return {"early": self.tokens, "middle": self.compare, "last": self.refined}
