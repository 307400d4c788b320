"""A model's size, arithmetic and speed."""

import copy
import statistics
import time
import warnings
from typing import Any

import thop
import torch
from timm.models import beit, eva
from torch import Tensor, nn

from tumorbench.evaluation.cost import Cost
from tumorbench.models.base import Classifier
from tumorbench.models.device import autocast
from tumorbench.models.inference import batch_size, device_of

COUNTED = (
    "GFLOPs are for one image, counted by thop at 1 multiply-accumulate = 2 FLOPs. They cover convolutions, "
    "linear layers (BEiT's functional qkv included) and normalisation, but not the attention products."
)


def _count_functional_qkv(attention: Any, inputs: tuple[Tensor, ...], _: Tensor) -> None:
    """BEiT calls its qkv layer through F.linear, which no module hook sees.

    thop does not look inside a module that has a handler, so this counts all of its projections.
    """
    tokens = inputs[0].shape[0] * inputs[0].shape[1]
    weights = sum(layer.weight.numel() for layer in attention.modules() if isinstance(layer, nn.Linear))
    attention.total_ops += tokens * weights


def count(model: Classifier) -> Cost:
    # thop leaves its counters on whatever it profiles, and misses parameters that no counted layer holds.
    size = model.settings.size
    probe = nn.Sequential(copy.deepcopy(model)).cpu()
    handlers = dict.fromkeys((beit.Attention, eva.EvaAttention), _count_functional_qkv)
    with warnings.catch_warnings(action="ignore"):
        macs, _ = thop.profile(probe, (torch.zeros(1, 1, size, size),), handlers, verbose=False)
    parameters = sum(parameter.numel() for parameter in model.parameters())
    blocks = model.transformer_blocks or None
    return Cost(parameters=parameters, gflops=2 * macs / 1e9, blocks=blocks, counted=COUNTED)


@torch.inference_mode()
def time_model(model: Classifier, repeats: int = 5) -> dict[str, Any]:
    """Median times of the forward pass alone, after a warm-up."""
    device, size, amp = device_of(model), model.settings.size, model.settings.amp

    def seconds(batch: int) -> float:
        images, times = torch.rand(batch, 1, size, size, device=device), []
        for _ in range(2 + repeats):
            start = time.perf_counter()
            with autocast(device, amp):
                model(images).cpu()  # the copy waits for the device
            times.append(time.perf_counter() - start)
        return statistics.median(times[2:])

    batch = batch_size(device)
    return {
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else device.type,
        "threads": torch.get_num_threads(),
        "latency_ms": round(1000 * seconds(1), 2),
        "batch": batch,
        "images_per_second": round(batch / seconds(batch), 1),
    }
