"""Everything that decides one model's training. A checkpoint stores it, so it is a stored format."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt

Share = Annotated[float, Field(ge=0, le=1)]
Weight = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Rate = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Size = Annotated[int, Field(ge=32, le=1024)]
Family = Literal["timm", "hybrid", "lesion", "cnn", "vit_scratch", "notumor"]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Framing(Settings):
    """How a decoded image becomes a square of the packed store."""

    size: Size
    crop: bool  # crop to the head and stretch the contrast, in place of a plain resize


class Architecture(Settings):
    family: Family
    size: Size  # the side of the input, in pixels
    tag: str | None = None  # the timm model, or the lesion model's trunk
    pretrained: bool = False
    weights: str | None = None  # a local file that replaces the download
    depth: PositiveInt | None = None  # transformer blocks kept, or the lesion trunk's stages
    channels: Literal[1, 3] = 1  # 3 repeats the grey image, as the published weights expect
    width: PositiveInt = 48  # the hybrid's CNN features, or the lesion model's decoder
    stride: Literal[4, 8, 16] = 8  # of the lesion model's evidence map
    sharpness: Rate = 1.0  # of log-sum-exp pooling: the mean near 0, the maximum when large
    brightness: Weight = 0.0  # how much a lesion model trained without masks favours bright tissue
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.0
    options: dict[str, Any] = Field(default_factory=dict)  # further arguments of timm.create_model


class Training(Settings):
    epochs: PositiveInt
    lr: Rate
    head_lr_scale: Rate = 1.0  # how much faster the new layers on a trunk learn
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
    amp: bool = True  # mixed precision, where the hardware has it
    augment: Literal["none", "mri", "imagenet"] = "mri"
    balance: Share = 0.0  # 0 draws every image equally often, 1 every group of a class
    focus: Weight = 0.0  # the hardest images are drawn up to 1 + `focus` times as often
    start_scale: Annotated[float, Field(gt=0, le=1)] = 1.0  # the input grows from this share of its size
    freeze: NonNegativeInt = 0  # leading layers that keep their pretrained weights
    freeze_depthwise: bool = False  # on a CPU, their gradients take a quarter of a ConvNeXt's step
    masks: bool = False  # whether tumour masks are used: for the mask loss and for pasting
    mask_weight: Weight = 1.0
    paste: Share = 0.5  # with masks, the share of tumour-free images that receive a pasted patch
    matched_only: bool = False  # keep tumours that match no reference slice out of training
    l1: Weight = 0.0
    tv: Weight = 0.0
    outside: Weight = 0.0
    refit_epochs: NonNegativeInt = 0  # a final fit, from the start, on training plus validation
    tta: Literal["none", "mirror", "five"] = "mirror"


class Tuning(Settings):
    enabled: bool = False
    trials: PositiveInt = 20
    epochs: PositiveInt = 5
    seed: NonNegativeInt = 42


class Run(Settings):
    """One model's resolved settings. With the store, a seed and a fold, they determine its weights."""

    model: str
    recipe: str
    healthy_class: str
    arch: Architecture
    train: Training
    weights_sha256: str | None = None

    def changed(self, values: dict[str, Any]) -> "Run":
        """A validated copy, with each value put into the section that has its name."""
        content = self.model_dump()
        for name, value in values.items():
            content["arch" if name in Architecture.model_fields else "train"][name] = value
        return Run.model_validate(content)


class Compute(Settings):
    """Where runs execute. Changing it retrains nothing."""

    device: Annotated[str, Field(pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")] = "auto"
    threads: PositiveInt | Literal["auto"] = "auto"  # for each run; the count changes the last digits
    ray: str = "none"  # none, local, or a cluster's address
