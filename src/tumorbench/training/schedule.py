"""The optimiser, and the learning rate and input size as functions of progress."""

import math
from collections import defaultdict
from typing import Any

import torch
from timm.optim import create_optimizer_v2

from tumorbench.models.base import Classifier
from tumorbench.settings.run import Run, Training

TIMM_WARMUP_RATE = 1e-5


def make_optimizer(model: Classifier, train: Training) -> torch.optim.Optimizer:
    """As in timm, SGD has Nesterov momentum of 0.9, and biases, norms and embeddings do not decay."""
    trunk = getattr(model, "trunk", None)
    exempt = {f"trunk.{name}" for name in getattr(trunk, "no_weight_decay", set)()}
    kinds = defaultdict(list)
    for name, value in model.named_parameters():
        if value.requires_grad:
            decay = 0.0 if value.ndim <= 1 or name in exempt else train.weight_decay
            scale = 1.0 if trunk is None or name.startswith("trunk.") else train.head_lr_scale
            kinds[decay, scale].append(value)
    groups = [
        {"params": kinds[decay, scale], "weight_decay": decay, "lr_scale": scale}
        for decay, scale in sorted(kinds)
    ]
    options: dict[str, Any] = {} if train.optimizer == "muon" else {"fused": True}
    return create_optimizer_v2(groups, train.optimizer, lr=train.lr, **options)


def learning_rate(train: Training, epoch: int, step: int, steps: int) -> float:
    if train.schedule == "timm_cosine":  # changes once an epoch, and the cosine starts at epoch 0
        if epoch < train.warmup:
            return TIMM_WARMUP_RATE + (train.lr - TIMM_WARMUP_RATE) * epoch / train.warmup
        return train.lr * (1 + math.cos(math.pi * epoch / train.epochs)) / 2
    now = epoch + (step + 0.5) / steps
    if now < train.warmup:
        return train.lr * now / train.warmup
    done = (now - train.warmup) / (train.epochs - train.warmup)
    decay = {"linear": 1 - done, "cosine": (1 + math.cos(math.pi * done)) / 2, "constant": 1.0}
    return train.lr * decay[train.schedule]


def input_size(run: Run, epoch: int, step: int) -> int:
    """Grows from `start_scale` to the full size, which the last quarter of the epochs uses."""
    growing = run.train.epochs - max(run.train.epochs // 4, 1)
    if not step or epoch >= growing or run.train.start_scale == 1:
        return run.arch.size
    scale = run.train.start_scale + (1 - run.train.start_scale) * epoch / growing
    return min(max(round(run.arch.size * scale / step), -(-32 // step)) * step, run.arch.size)
