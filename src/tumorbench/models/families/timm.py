"""Any of timm's models, with its own normalisation and a new linear head."""

import inspect
from typing import Any

import timm
import torch
from timm.models import SwinTransformer
from torch import Tensor, nn

from tumorbench.errors import UserError
from tumorbench.models.base import Task, in_float32
from tumorbench.models.trunk import Normalise, TrunkModel, TrunkSettings, create_trunk

Settings = TrunkSettings


class Model(TrunkModel):
    def __init__(self, settings: Settings, task: Task) -> None:
        super().__init__(settings)
        sizing = size_arguments(settings)
        trunk = create_trunk(settings, task.initialise, num_classes=0, **sizing)
        patch = cut_to_depth(trunk, settings)
        if patch:
            self.transformer_blocks, self.prefix_tokens = len(trunk.blocks), trunk.num_prefix_tokens
            self.size_step = patch if "dynamic_img_size" in sizing else 0
        elif not sizing:
            self.size_step = 16
        self.channels_last = getattr(trunk, "output_fmt", "") == "NHWC"
        self.normalise = Normalise(trunk.pretrained_cfg, settings.channels)
        self.trunk = trunk
        self.head = nn.Sequential(
            nn.Dropout(settings.dropout),
            nn.Linear(getattr(trunk, "head_hidden_size", trunk.num_features), task.classes),
        )

    def forward(self, images: Tensor) -> Tensor:
        return in_float32(self.head, self.trunk(self.normalise(images)))

    def layers(self) -> dict[str, nn.Module]:
        if self.transformer_blocks:
            # A class-token head gives the patches no gradient after the last attention step.
            found = [block.norm1 for block in self.trunk.blocks]
            last = len(found) - 1
            return {"early": found[len(found) // 4], "middle": found[2 * last // 3], "last": found[last]}
        found = [self.trunk.get_submodule(info["module"]) for info in self.trunk.feature_info]
        if isinstance(self.trunk, SwinTransformer):
            # Ahead of a layer norm, activation times gradient sums to zero at each place, so read behind one.
            found[-2:] = found[-2].blocks[-1].norm1, self.trunk.norm
        return {"early": found[max(len(found) - 4, 0)], "middle": found[-2], "last": found[-1]}


def cut_to_depth(trunk: Any, settings: Settings) -> int | None:
    """Keep `depth` blocks, and check the size. Returns the patches' side, if it attends over all of them."""
    tokens = hasattr(trunk, "blocks") and hasattr(trunk, "num_prefix_tokens")
    if settings.depth:
        if not tokens or settings.depth > len(trunk.blocks):
            raise UserError(
                f"{settings.tag} cannot be cut to a depth of {settings.depth} transformer blocks."
            )
        trunk.blocks = trunk.blocks[: settings.depth]
    patch = getattr(getattr(trunk, "patch_embed", None), "patch_size", [1])[0]
    if settings.size % patch:
        raise UserError(f"{settings.tag} needs a size that is a multiple of {patch}, not {settings.size}.")
    return patch if tokens else None


def size_arguments(settings: Settings) -> dict[str, Any]:
    """Transformers must be told their input size; convolutional networks refuse the argument."""
    with torch.device("meta"):
        probe = timm.create_model(settings.tag, **settings.options)
    accepted = {name for kind in type(probe).__mro__ for name in inspect.signature(kind).parameters}
    offered = {"img_size": settings.size, "dynamic_img_size": True}
    return {name: value for name, value in offered.items() if name in accepted}
