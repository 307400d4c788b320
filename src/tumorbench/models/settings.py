"""The settings that every model family takes. docs/settings.md explains them, and a family adds its own."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from tumorbench.records import Record

Share = Annotated[float, Field(ge=0, le=1)]
Weight = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Rate = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Dropout = Annotated[float, Field(ge=0, lt=1)]


class ModelSettings(Record):
    searched: ClassVar[set[str]] = {"weight_decay"}  # what a search sets, whatever value was given

    size: Annotated[int, Field(ge=32, le=1024)]  # the side of the input, in pixels
    dropout: Dropout = 0.0
    epochs: PositiveInt = 10
    lr: Rate = 1e-3
    batch_size: Annotated[int, Field(ge=2)] = 32
    optimizer: Literal["sgd", "adam", "adamw", "muon"] = "adamw"
    weight_decay: Weight = 0.05
    schedule: Literal["linear", "cosine", "timm_cosine", "constant"] = "linear"
    warmup: Weight = 0.5  # in epochs
    clip: Weight = 1.0  # the largest gradient norm; 0 is no clipping
    label_smoothing: Share = 0.1
    patience: NonNegativeInt = 0  # epochs without a better validation score; 0 never stops early
    eval_every: PositiveInt = 1
    max_steps: NonNegativeInt = 0  # in each epoch, for trying a recipe out; 0 is all
    min_steps: NonNegativeInt = 0  # in each epoch: a small set is gone through several times
    amp: bool = True  # mixed precision, where the hardware has it
    augment: Literal["none", "mri", "imagenet"] = "mri"
    balance: Share = 0.0  # 0 draws every image equally often, 1 every group of a class
    focus: Weight = 0.0  # the hardest images are drawn up to 1 + `focus` times as often
    start_scale: Annotated[float, Field(gt=0, le=1)] = 1.0  # the input grows from this share of its size
    masks: bool = False  # whether tumour masks are used: for pasting, and for an evidence model's mask loss
    paste: Share = 0.5  # with masks, the share of tumour-free images that receive a pasted patch
    matched_only: bool = False  # keep tumours that match no reference slice out of training
    refit_epochs: NonNegativeInt = 0  # a final fit, from the start, on training plus validation
    tta: Literal["none", "mirror", "five"] = "mirror"

    def suggest(self, trial: Any) -> dict[str, Any]:
        """What an Optuna trial varies besides the learning rate and the weight decay."""
        return {}
