"""A network from a file in `custom/`, behind the interface of the built-in ones."""

from math import isqrt

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tumorbench.models.base import Classifier, Task
from tumorbench.models.own_code import blamed, build_network, execute, fault
from tumorbench.models.settings import ModelSettings


class Settings(ModelSettings):
    layer: str | None = None  # where heat maps are read, by its name in the network


class Model(Classifier):
    memory_format = torch.contiguous_format  # `view` fails on any other
    settings: Settings

    def __init__(self, settings: Settings, task: Task) -> None:
        super().__init__(settings)
        assert task.code is not None
        self.code, self.classes = task.code, task.classes
        with torch.device("cpu"):
            module = execute(self.code)
            self.network = build_network(self.code, module, task.classes)
            self.criterion = getattr(module, "loss", None)
            with torch.no_grad():  # lazy layers get their weights at the first call
                self.eval()(torch.zeros(2, 1, settings.size, settings.size))
        self.train()
        if not task.initialise:  # `build` may have loaded pretrained weights
            for layer in self.network.modules():
                getattr(layer, "reset_parameters", lambda: None)()
        if self.code.output_layer:
            self.network.get_submodule(self.code.output_layer).register_forward_hook(_again_in_float32)

    def forward(self, images: Tensor) -> Tensor:
        with blamed(self.code, "forward"):
            logits = self.network(images.clone(memory_format=torch.contiguous_format))
        due = images.shape[0], self.classes
        if not isinstance(logits, Tensor) or logits.shape != due:
            found = (
                f"the shape {tuple(logits.shape)}" if isinstance(logits, Tensor) else type(logits).__name__
            )
            raise fault(
                self.code,
                self.code.output_function,
                f"the network gave {found} for {due[0]} images and {due[1]} classes. It should give one "
                f"tensor of logits, of the shape {due}",
            )
        return logits.float()

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        if self.criterion is None or (labels < 0).all():
            return super().loss(logits, labels)
        with blamed(self.code, "loss"), torch.autocast(logits.device.type, enabled=False):
            loss = self.criterion(logits[labels >= 0], labels[labels >= 0])
        if not isinstance(loss, Tensor) or loss.ndim:
            raise fault(self.code, "loss", "the loss should be a tensor of one number: take its mean")
        return loss

    def layers(self) -> dict[str, nn.Module]:
        return {depth: self.network.get_submodule(name) for depth, name in self.code.layers.items()}

    def grid(self, activation: Tensor) -> Tensor:
        """By its shape alone: tokens end with the patches, and a grid's two sides are equal."""
        if activation.ndim == 3:
            side = isqrt(activation.shape[1])
            activation = activation[:, -(side**2) :].unflatten(1, (side, side))
            return activation.permute(0, 3, 1, 2)
        return activation if activation.shape[2] == activation.shape[3] else activation.permute(0, 3, 1, 2)

    def ignored(self, has_masks: bool) -> set[str]:
        names = super().ignored(has_masks) | {"dropout"}
        return names if self.criterion is None else names | {"label_smoothing"}


def _again_in_float32(layer: nn.Module, inputs: tuple[Tensor], _: Tensor) -> Tensor:
    """Half-precision logits would tie."""
    assert isinstance(layer, nn.Linear)
    with torch.autocast(inputs[0].device.type, enabled=False):
        return F.linear(inputs[0].float(), layer.weight, layer.bias)
