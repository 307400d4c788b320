"""Build a model from its settings."""

import torch

from tumorbench.errors import UserError
from tumorbench.models.backbone import Backbone
from tumorbench.models.base import Classifier
from tumorbench.models.baselines import Cnn, Constant
from tumorbench.models.hybrid import Hybrid
from tumorbench.models.lesion import Lesion
from tumorbench.settings.run import Run

# The hybrid paper's ViT: 16 px patches, 256 wide, 6 layers, 8 heads, an MLP of 512, input in 0..1.
_VIT_SCRATCH = {
    "tag": "vit_tiny_patch16_224",
    "options": {
        "embed_dim": 256,
        "depth": 6,
        "num_heads": 8,
        "mlp_ratio": 2.0,
        "pretrained_cfg_overlay": {"mean": (0.0,), "std": (1.0,)},
    },
}


def healthy_index(run: Run, classes: list[str]) -> int | None:
    return classes.index(run.healthy_class) if run.healthy_class in classes else None


def build(run: Run, classes: list[str], initialise: bool = True) -> Classifier:
    """A new model. Without `initialise` nothing is downloaded, for callers that load their own weights."""
    arch, count, healthy = run.arch, len(classes), healthy_index(run, classes)
    match arch.family:
        case "timm":
            return Backbone(arch, count, initialise)
        case "vit_scratch":
            return Backbone(arch.model_copy(update=_VIT_SCRATCH), count, initialise=False)
        case "hybrid":
            return Hybrid(arch, count, healthy)
        case "lesion":
            return Lesion(arch, count, healthy, initialise)
        case "cnn":
            return Cnn(arch, count)
        case "notumor":
            if healthy is None:
                raise UserError(
                    f"The notumor baseline answers `healthy_class` ({run.healthy_class}), which is not among "
                    f"the classes: {', '.join(classes)}."
                )
            return Constant(count, healthy)


def check(run: Run) -> None:
    """Refuse a timm architecture that does not fit the interface, before anything is downloaded."""
    try:
        model, grids = build(run, ["a", "b"], initialise=False).eval(), []
        for layer in set(model.layers().values()):
            layer.register_forward_hook(lambda _, __, output: grids.append(model.grid(output).mean((2, 3))))
        model(torch.zeros(1, 1, run.arch.size, run.arch.size))
        torch.cat(grids, 1)
    except UserError:
        raise
    except Exception as error:  # each architecture fails in its own way
        raise UserError(
            f"{run.arch.tag} does not fit as {run.model} at {run.arch.size} px ({error}). Try size=224, or "
            "another architecture: ResNets, ConvNeXts, EfficientNets, ViTs and Swins fit."
        ) from error
