"""The hybrid paper's baseline that always answers the healthy class."""

from typing import Literal

import torch
from torch import Tensor

from tumorbench.errors import UserError
from tumorbench.models.base import Classifier, Task
from tumorbench.models.settings import ModelSettings


class Settings(ModelSettings):
    tta: Literal["none", "mirror", "five"] = "none"


class Model(Classifier):
    logits: Tensor

    def __init__(self, settings: Settings, task: Task) -> None:
        super().__init__(settings)
        if task.healthy is None:
            raise UserError("The notumor baseline answers `healthy_class`, which is not among the classes.")
        self.register_buffer("logits", torch.eye(task.classes)[task.healthy])

    def forward(self, images: Tensor) -> Tensor:
        return self.logits + 0 * images[:, 0, 0, :1]

    def ignored(self, has_masks: bool) -> set[str]:
        return set(Settings.model_fields) - {"size"}
