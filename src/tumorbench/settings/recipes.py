"""The four recipes: for each model, its departures from the defaults of its family."""

from typing import Any

from tumorbench.store.store import Framing

Values = dict[str, Any]

FRAMING = {
    "demo": Framing(size=96, crop=True),
    "fast": Framing(size=224, crop=True),
    "full": Framing(size=224, crop=True),
    "paper": Framing(size=384, crop=False),
}

BASE_TAGS = {
    "vit": "vit_base_patch16_224.augreg2_in21k_ft_in1k",
    "deit": "deit_base_patch16_224.fb_in1k",
    "swin": "swin_base_patch4_window7_224.ms_in22k_ft_in1k",
    "beit": "beit_base_patch16_224.in22k_ft_in22k_in1k",
    "eva02": "eva02_base_patch14_224.mim_in22k",
}
RESNET = "resnet18.tv_in1k"

_PENALTIES: Values = {"l1": 0.005, "tv": 0.005, "outside": 0.2, "dropout": 0.1}
_SCRATCH: Values = {"optimizer": "muon", "lr": 3e-3}
_LESION: Values = {
    "tag": "convnext_tiny.fb_in22k_ft_in1k",
    "depth": 3,
    "stride": 4,
    "masks": True,
    "brightness": 8,
    "lr": 5e-4,
    "head_lr_scale": 15,
}
_LITE: Values = {
    "family": "lesion",
    "tag": RESNET,
    "depth": 3,
    "stride": 4,
    "width": 24,
    "brightness": 4,
    "masks": True,
    "mask_weight": 0.5,
    "paste": 0.25,
}
_DINO: Values = {"tag": "vit_small_patch14_dinov2.lvd142m", "depth": 8, "masks": True, "mask_weight": 3}
_DINO_HEAD: Values = {
    "size": 224,
    "channels": 3,
    "epochs": 4,
    "eval_every": 4,
    "min_steps": 40,
    "batch_size": 48,
    "optimizer": "muon",
    "lr": 4e-3,
    "dropout": 0.3,
    "balance": 0.5,
    "tta": "none",
}
_TINY: Values = {
    "size": 144,
    "start_scale": 0.55,
    "epochs": 12,
    "optimizer": "muon",
    "lr": 8e-4,
    "batch_size": 48,
}
_NARROW: Values = {"embed_dim": 48, "depth": 2, "num_heads": 2, "patch_size": 8}
_NARROW_RESNET: Values = {"layers": [1, 1, 1, 1], "channels": [16, 32, 48, 64]}

_TRANSFORMER_PAPER: Values = {
    "size": 224,
    "pretrained": True,
    "channels": 3,
    "optimizer": "sgd",
    "lr": 0.1 * 16 / 256,  # timm scales the paper's base rate of 0.1 by batch size / 256
    "weight_decay": 2e-5,
    "batch_size": 16,
    "epochs": 300,
    "patience": 50,
    "schedule": "timm_cosine",
    "warmup": 5,
    "clip": 0,
    "augment": "imagenet",
    "amp": False,
    "tta": "none",
}
_HYBRID_PAPER: Values = {
    "size": 384,
    "optimizer": "adamw",
    "batch_size": 32,
    "epochs": 45,
    "patience": 0,
    "schedule": "constant",
    "warmup": 0,
    "label_smoothing": 0,
    "augment": "none",
}

# "*" holds what a recipe's models share, as far as their families take it. A model without an entry, such
# as a timm tag that a user adds, gets that alone. Its family is the file of the same name, or else `timm`.
RECIPES: dict[str, dict[str, Values]] = {
    "demo": {
        "*": _SCRATCH | {"size": 64, "epochs": 14, "lr": 1e-2, "eval_every": 2, "tta": "none"},
        "vit": {"tag": BASE_TAGS["vit"], "options": _NARROW},
        "deit": {"tag": BASE_TAGS["deit"], "options": _NARROW},
        "beit": {"tag": BASE_TAGS["beit"], "options": _NARROW | {"init_values": 1.0}, "epochs": 18},
        "eva02": {"tag": BASE_TAGS["eva02"], "options": _NARROW},
        "swin": {
            "tag": BASE_TAGS["swin"],
            "options": {"embed_dim": 24, "depths": [2, 2], "num_heads": [1, 2], "window_size": 4},
        },
        "resnet": {"tag": RESNET, "options": _NARROW_RESNET},
        "lesion": {
            "tag": RESNET,
            "options": _NARROW_RESNET,
            "depth": 3,
            "width": 32,
            "size": 96,
            "masks": True,
        },
        "lesion_lite": _LITE | {"options": _NARROW_RESNET},
        "dino": _DINO | {"options": _NARROW | {"init_values": 1.0}, "depth": None, "epochs": 8, "lr": 4e-3},
        "hybrid": _PENALTIES | {"epochs": 6, "lr": 3e-3},
        "cnn": {"optimizer": "adamw", "lr": 5e-4},
        "vit_scratch": {"depth": 2, "lr": 3e-3},
    },
    "fast": {
        "*": {"pretrained": True, "size": 128, "epochs": 8, "lr": 4e-4, "balance": 0.5, "eval_every": 2},
        "vit": _TINY | {"tag": "vit_tiny_patch16_224.augreg_in21k_ft_in1k", "lr": 6e-4},
        "deit": _TINY | {"tag": "deit_tiny_patch16_224.fb_in1k"},
        "swin": {
            "tag": "swin_tiny_patch4_window7_224.ms_in1k",
            "size": 112,
            "lr": 3e-4,
            "freeze": 3,
            "epochs": 4,
        },
        "beit": {"tag": BASE_TAGS["beit"], "size": 112, "depth": 4, "lr": 2e-4},
        "eva02": _TINY | {"tag": "eva02_tiny_patch14_224.mim_in22k", "size": 126},
        "resnet": {"tag": RESNET, "lr": 1e-3, "start_scale": 0.6, "epochs": 6},
        "lesion": _LESION
        | {
            "size": 176,
            "start_scale": 0.45,
            "epochs": 6,
            "focus": 10,
            "eval_every": 3,
            "batch_size": 24,
            "freeze": 4,
            "freeze_depthwise": True,
        },
        "lesion_lite": _LITE
        | {
            "size": 96,
            "start_scale": 0.67,
            "epochs": 3,
            "eval_every": 3,
            "min_steps": 40,
            "batch_size": 48,
            "optimizer": "muon",
            "lr": 2e-3,
            "head_lr_scale": 2,
            "freeze": 3,
            "balance": 0,
            "focus": 20,
        },
        "dino": _DINO | _DINO_HEAD,
        "hybrid": _SCRATCH | _PENALTIES | {"size": 112, "epochs": 36, "lr": 5e-3, "start_scale": 0.55},
        "cnn": {"size": 96, "epochs": 15, "lr": 5e-4},
        "vit_scratch": _SCRATCH | {"size": 96, "epochs": 15, "lr": 1e-3},
    },
    "full": {
        "*": {"pretrained": True, "channels": 3, "size": 224, "epochs": 20, "lr": 1e-4, "batch_size": 64},
        **{name: {"tag": tag} for name, tag in BASE_TAGS.items()},
        "resnet": {"tag": "resnet50.a1_in1k", "lr": 1e-3},
        "lesion": _LESION | {"width": 96, "lr": 2e-4, "balance": 0.5, "focus": 10},
        "lesion_lite": _LITE | {"lr": 5e-4, "head_lr_scale": 5, "focus": 10},
        "dino": _DINO | _DINO_HEAD | {"tag": "vit_base_patch14_dinov2.lvd142m"},
        "hybrid": _SCRATCH | _PENALTIES | {"epochs": 100},
        "cnn": {"epochs": 60, "lr": 3e-4},
        "vit_scratch": _SCRATCH | {"epochs": 100, "lr": 1e-3},
    },
    "paper": {
        "*": _TRANSFORMER_PAPER,
        **{name: {"tag": tag} for name, tag in BASE_TAGS.items()},
        "resnet": {"tag": RESNET},
        "lesion": {"tag": RESNET, "width": 64, "masks": True},
        "lesion_lite": _LITE,
        "dino": _DINO | {"augment": "none"},
        "hybrid": _HYBRID_PAPER
        | _PENALTIES
        | {
            "lr": 2.2119e-4,
            "weight_decay": 6.9241e-6,
            "schedule": "cosine",
            "warmup": 5,
            "clip": 1,
            "label_smoothing": 0.1,
            "refit_epochs": 45,
            "tta": "five",
        },
        "cnn": _HYBRID_PAPER | {"lr": 8.3201e-5, "weight_decay": 4.9799e-5},
        "vit_scratch": _HYBRID_PAPER | {"lr": 4.2105e-4, "weight_decay": 8.9128e-6},
        "notumor": _HYBRID_PAPER,
    },
}
