"""timm's models, with their own normalisation and a new linear head."""

import inspect
import warnings
from typing import Any

import timm
import torch
from timm.models import SwinTransformer, group_parameters
from torch import Tensor, nn

from tumorbench.errors import UserError
from tumorbench.models.base import Classifier, in_float32
from tumorbench.settings.run import Architecture


def create_trunk(arch: Architecture, initialise: bool, **extra: Any) -> Any:
    """A timm model for `arch`. With `initialise`, it holds the pretrained weights, if any are asked for."""
    arguments = {"in_chans": arch.channels, **arch.options, **extra}
    if not (initialise and arch.pretrained):
        return timm.create_model(str(arch.tag), **arguments)
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # from timm's resizing
            if arch.weights:
                return _from_file(str(arch.tag), arch.weights, arguments)
            return timm.create_model(str(arch.tag), pretrained=True, **arguments)
    except Exception as error:  # the hub, safetensors and torch each raise their own kinds
        cause = f"{type(error).__name__}: {str(error).strip()[:300]}"
        if arch.weights:
            raise UserError(f"{arch.weights} does not hold weights for {arch.tag} ({cause}).") from error
        raise UserError(
            f"The pretrained weights {arch.tag} could not be loaded ({cause}).\n"
            f"Download model.safetensors from https://huggingface.co/timm/{arch.tag} and pass it with "
            "-S arch.<model>.weights=data/<file>, or leave this model out of `models`."
        ) from error


def _from_file(tag: str, file: str, arguments: dict[str, Any]) -> Any:
    """When it drops the head, timm stops checking for missing keys. So compare with the random start."""
    with torch.random.fork_rng(devices=[]):
        start = timm.create_model(tag, **arguments).state_dict()
    overlay = {"file": file, "custom_load": False}
    trunk = timm.create_model(tag, pretrained=True, pretrained_cfg_overlay=overlay, **arguments)
    for name, value in trunk.named_parameters():
        if value.ndim > 1 and value.any() and torch.equal(value, start[name]):
            raise KeyError(f"it lacks {name}")
    return trunk


def _size_arguments(arch: Architecture) -> dict[str, Any]:
    """Transformers must be told their input size; convolutional networks refuse the argument."""
    with torch.device("meta"):
        probe = timm.create_model(str(arch.tag), **arch.options)
    accepted = {name for kind in type(probe).__mro__ for name in inspect.signature(kind).parameters}
    offered = {"img_size": arch.size, "dynamic_img_size": True}
    return {name: value for name, value in offered.items() if name in accepted}


def freeze(trunk: Any, count: int, depthwise: bool) -> None:
    """Fix the first `count` of timm's layer groups: the stem or patch embedding, then block by block."""
    groups = group_parameters(trunk, trunk.group_matcher(coarse=False), return_values=True)
    for index in sorted(groups)[:count]:
        for parameter in groups[index]:
            parameter.requires_grad_(False)
    for module in trunk.modules():
        if depthwise and isinstance(module, nn.Conv2d) and module.groups > 1:
            module.requires_grad_(False)


class Normalise(nn.Module):
    """The backbone's own normalisation. For three channels it also repeats the grey image."""

    mean: Tensor
    std: Tensor

    def __init__(self, config: dict[str, Any], channels: int) -> None:
        super().__init__()
        for name in ("mean", "std"):
            values = torch.tensor(config[name]).view(1, -1, 1, 1)
            self.register_buffer(name, values if channels == 3 else values.mean(1, keepdim=True))

    def forward(self, images: Tensor) -> Tensor:
        return ((images - self.mean) / self.std).contiguous(memory_format=torch.channels_last)


class Backbone(Classifier):
    def __init__(self, arch: Architecture, classes: int, initialise: bool) -> None:
        super().__init__()
        sizing = _size_arguments(arch)
        trunk = create_trunk(arch, initialise, num_classes=0, **sizing)
        self.tokens = hasattr(trunk, "blocks") and hasattr(trunk, "num_prefix_tokens")
        if arch.depth:
            if not self.tokens or arch.depth > len(trunk.blocks):
                raise UserError(f"{arch.tag} cannot be cut to a depth of {arch.depth} transformer blocks.")
            trunk.blocks = trunk.blocks[: arch.depth]
        if self.tokens:
            self.prefix_tokens = trunk.num_prefix_tokens
            patch = trunk.patch_embed.patch_size[0]
            self.size_step = patch if "dynamic_img_size" in sizing else 0
        elif not sizing:
            self.size_step = 16
        self.channels_last = getattr(trunk, "output_fmt", "") == "NHWC"
        self.normalise = Normalise(trunk.pretrained_cfg, arch.channels)
        self.trunk = trunk
        self.head = nn.Sequential(
            nn.Dropout(arch.dropout),
            nn.Linear(getattr(trunk, "head_hidden_size", trunk.num_features), classes),
        )

    def forward(self, images: Tensor) -> Tensor:
        return in_float32(self.head, self.trunk(self.normalise(images)))

    def layers(self) -> dict[str, nn.Module]:
        if self.tokens:
            # A class-token head gives the patches no gradient after the last attention step.
            found = [block.norm1 for block in self.trunk.blocks]
            last = len(found) - 1
            return {"early": found[len(found) // 4], "middle": found[2 * last // 3], "last": found[last]}
        found = [self.trunk.get_submodule(info["module"]) for info in self.trunk.feature_info]
        if isinstance(self.trunk, SwinTransformer):
            # Ahead of a layer norm, activation times gradient sums to zero at each place, so read behind one.
            found[-2:] = found[-2].blocks[-1].norm1, self.trunk.norm
        return {"early": found[max(len(found) - 4, 0)], "middle": found[-2], "last": found[-1]}
