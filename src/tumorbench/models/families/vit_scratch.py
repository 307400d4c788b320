"""The hybrid paper's baseline ViT: 16 px patches, 256 wide, 6 layers, 8 heads, an MLP of 512."""

from pydantic import PositiveInt

from tumorbench.models.base import Task
from tumorbench.models.families import timm
from tumorbench.models.settings import ModelSettings, Rate

SHAPE = {"embed_dim": 256, "depth": 6, "num_heads": 8, "mlp_ratio": 2.0}
UNNORMALISED = {"pretrained_cfg_overlay": {"mean": (0.0,), "std": (1.0,)}}


class Settings(ModelSettings):
    depth: PositiveInt | None = None
    head_lr_scale: Rate = 1.0


class Model(timm.Model):
    def __init__(self, settings: Settings, task: Task) -> None:
        vit = timm.Settings(**settings.model_dump(), tag="vit_tiny_patch16_224", options=SHAPE | UNNORMALISED)
        super().__init__(vit, task)
