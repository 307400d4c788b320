"""The optimiser, and the learning rate and input size as functions of progress."""

import math
from collections import defaultdict
from typing import Any

import torch
from timm.optim import create_optimizer_v2, muon
from timm.optim.muon import zeropower_via_newtonschulz

from tumorbench.models.base import Classifier
from tumorbench.models.device import half_precision
from tumorbench.models.settings import ModelSettings

TIMM_WARMUP_RATE = 1e-5


def _orthogonalised(*arguments: Any, **options: Any) -> torch.Tensor:
    """Muon's inner step. timm's is always in bfloat16, which takes 25 times as long where it is emulated."""
    if half_precision(arguments[0].device) != torch.bfloat16:
        options["dtype"] = torch.float32
    return zeropower_via_newtonschulz(*arguments, **options)


muon.zeropower_via_newtonschulz = _orthogonalised  # the optimiser has no argument for the type


def make_optimizer(model: Classifier) -> torch.optim.Optimizer:
    """As in timm, SGD has Nesterov momentum of 0.9, and biases, norms and embeddings do not decay."""
    settings, exempt = model.settings, model.no_weight_decay()
    kinds = defaultdict(list)
    for name, value in model.named_parameters():
        if value.requires_grad:
            decay = 0.0 if value.ndim <= 1 or name in exempt else settings.weight_decay
            kinds[decay, model.lr_scale(name)].append(value)
    groups = [
        {"params": kinds[decay, scale], "weight_decay": decay, "lr_scale": scale}
        for decay, scale in sorted(kinds)
    ]
    # Fused SGD leaves its momentum uninitialised when a gradient scaler skips the first step.
    options: dict[str, Any] = {"fused": True} if settings.optimizer in ("adam", "adamw") else {}
    return create_optimizer_v2(groups, settings.optimizer, lr=settings.lr, **options)


def learning_rate(settings: ModelSettings, epoch: int, step: int, steps: int) -> float:
    if settings.schedule == "timm_cosine":  # changes once an epoch, and the cosine starts at epoch 0
        if epoch < settings.warmup:
            return TIMM_WARMUP_RATE + (settings.lr - TIMM_WARMUP_RATE) * epoch / settings.warmup
        return settings.lr * (1 + math.cos(math.pi * epoch / settings.epochs)) / 2
    now = epoch + (step + 0.5) / steps
    if now < settings.warmup:
        return settings.lr * now / settings.warmup
    done = (now - settings.warmup) / (settings.epochs - settings.warmup)
    decay = {"linear": 1 - done, "cosine": (1 + math.cos(math.pi * done)) / 2, "constant": 1.0}
    return settings.lr * decay[settings.schedule]


def input_size(model: Classifier, epoch: int) -> int:
    """Grows from `start_scale` to the full size, which the last quarter of the epochs uses."""
    settings, step = model.settings, model.size_step
    growing = settings.epochs - max(settings.epochs // 4, 1)
    if not step or epoch >= growing or settings.start_scale == 1:
        return settings.size
    scale = settings.start_scale + (1 - settings.start_scale) * epoch / growing
    return min(max(round(settings.size * scale / step), -(-32 // step)) * step, settings.size)
