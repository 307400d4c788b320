"""What the families that build on a timm model share: its settings, its weights and its normalisation."""

import textwrap
import warnings
from contextlib import suppress
from typing import Any, Literal

import huggingface_hub as hub
import timm
import torch
from pydantic import Field, NonNegativeInt, PositiveInt
from timm.models import group_parameters
from torch import Tensor, nn

from tumorbench.errors import UserError
from tumorbench.models.base import Classifier
from tumorbench.models.settings import ModelSettings, Rate

HUB_FILES = ("model.safetensors", "pytorch_model.bin")  # in the order that timm tries them


class WeightsUnavailable(UserError):
    pass


class TrunkSettings(ModelSettings):
    tag: str  # the timm model
    pretrained: bool = False
    weights: str | None = None  # a local file that replaces the download
    depth: PositiveInt | None = None  # the transformer blocks or convolutional stages that are kept
    channels: Literal[1, 3] = 1  # 3 repeats the grey image, as the published weights expect
    options: dict[str, Any] = Field(default_factory=dict)  # further arguments of timm.create_model
    head_lr_scale: Rate = 1.0  # how much faster the new layers learn
    freeze: NonNegativeInt = 0  # leading layers that keep their pretrained weights
    freeze_depthwise: bool = False  # on a CPU, their gradients take a quarter of a ConvNeXt's step


class TrunkModel(Classifier):
    settings: TrunkSettings
    trunk: Any

    def ignored(self, has_masks: bool) -> set[str]:
        names = super().ignored(has_masks)
        if not self.settings.pretrained:
            names |= {"weights", "freeze", "freeze_depthwise"}
        return names if self._depthwise() else names | {"freeze_depthwise"}

    def freeze(self) -> None:
        """`freeze` counts timm's layer groups: the stem or patch embedding, then block by block."""
        if not self.settings.pretrained:
            return
        groups = group_parameters(self.trunk, self.trunk.group_matcher(coarse=False), return_values=True)
        for index in sorted(groups)[: self.settings.freeze]:
            for parameter in groups[index]:
                parameter.requires_grad_(False)
        for module in self._depthwise() if self.settings.freeze_depthwise else []:
            module.requires_grad_(False)

    def no_weight_decay(self) -> set[str]:
        return {f"trunk.{name}" for name in getattr(self.trunk, "no_weight_decay", set)()}

    def lr_scale(self, parameter: str) -> float:
        return 1.0 if parameter.startswith("trunk.") else self.settings.head_lr_scale

    def _depthwise(self) -> list[nn.Module]:
        return [part for part in self.trunk.modules() if isinstance(part, nn.Conv2d) and part.groups > 1]


def create_trunk(settings: TrunkSettings, initialise: bool, **extra: Any) -> Any:
    """A timm model. With `initialise`, it holds the pretrained weights, if any are asked for."""
    arguments = {"in_chans": settings.channels, **settings.options, **extra}
    if not (initialise and settings.pretrained):
        return timm.create_model(settings.tag, **arguments)
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # from timm's resizing
            if settings.weights:
                return _from_file(settings.tag, settings.weights, arguments)
            _announce_download(settings.tag)
            return timm.create_model(settings.tag, pretrained=True, **arguments)
    except Exception as error:  # the hub, safetensors and torch each raise their own kinds
        cause = f"{type(error).__name__}: {textwrap.shorten(str(error), 160)}"
        if settings.weights:
            raise UserError(
                f"{settings.weights} does not hold weights for {settings.tag} ({cause})."
            ) from error
        raise WeightsUnavailable(
            f"the weights at https://huggingface.co/timm/{settings.tag} could not be loaded ({cause})."
        ) from error


def _announce_download(tag: str) -> None:
    """Asking for the size also fails at once without a network, where the download would keep retrying."""
    repository = timm.get_pretrained_cfg(tag).hf_hub_id  # type: ignore[union-attr]
    if not repository or any(
        isinstance(hub.try_to_load_from_cache(repository, name), str) for name in HUB_FILES
    ):
        return
    for name in HUB_FILES:
        with suppress(hub.errors.EntryNotFoundError):
            size = hub.get_hf_file_metadata(hub.hf_hub_url(repository, name)).size or 0
            return print(f"Downloading the weights {tag}: {size / 1e6:,.0f} MB", flush=True)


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
