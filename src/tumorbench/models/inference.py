"""The forward pass of a trained model. Validation, evaluation and prediction all go through it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, fields

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from tumorbench.arrays import Floats, Pixels, Rows
from tumorbench.models.base import Classifier
from tumorbench.models.device import autocast
from tumorbench.models.evidence import EvidenceModel, outside_anatomy

# Besides the image itself, five-pass averaging sees (mirror, degrees, zoom):
_FIVE_PASS = ((-1, 0.0, 1.0), (1, 5.0, 1.0), (1, -5.0, 1.0), (1, 0.0, 0.95))


def batch_size(device: torch.device) -> int:
    return 16 if device.type == "cpu" else 64


def device_of(model: Classifier) -> torch.device:
    return next(iter(model.state_dict().values())).device


def to_input(squares: Tensor, size: int) -> Tensor:
    """Squares of the store, batch x side x side in 0..255, as a model's input."""
    return shrunk(squares[:, None].float() / 255, size)


def shrunk(images: Tensor, size: int) -> Tensor:
    if images.shape[-1] == size:
        return images
    return F.interpolate(images, size, mode="bilinear", antialias=True)


def warp(
    images: Tensor, matrices: Tensor, size: int, mode: str = "bilinear", padding: str = "zeros"
) -> Tensor:
    """Sample size x size images through batch x 2 x 3 matrices, which map output to input in -1..1."""
    line = (torch.arange(size, device=images.device) * 2 + 1) / size - 1
    m = matrices[:, None, None]
    grid = line[:, None] * m[..., 0] + (line[:, None, None] * m[..., 1] + m[..., 2])
    return F.grid_sample(images, grid, mode=mode, padding_mode=padding, align_corners=False)


def _views(images: Tensor, tta: str) -> Iterator[Tensor]:
    if tta == "mirror":
        yield images.flip(3)
    for mirror, degrees, zoom in _FIVE_PASS if tta == "five" else ():
        cos, sin = zoom * math.cos(math.radians(degrees)), zoom * math.sin(math.radians(degrees))
        matrix = images.new_tensor([[[mirror * cos, -sin, 0], [mirror * sin, cos, 0]]])
        yield warp(images, matrix.expand(images.shape[0], 2, 3), images.shape[-1])


def classify(model: Classifier, images: Tensor, tta: str) -> tuple[Tensor, Tensor | None]:
    """Log-probabilities averaged over the test-time views, and the evidence maps where there are any."""
    views = [images, *_views(images, tta)]
    if isinstance(model, EvidenceModel):
        maps = [model.evidence(view) for view in views]
        logits = [model.pool(one) for one in maps]
        evidence = (maps[0] + maps[1].flip(3)) / 2 if tta == "mirror" else maps[0]
    else:
        logits, evidence = [model(view) for view in views], None
    return torch.stack(logits).log_softmax(2).logsumexp(0) - math.log(len(views)), evidence


@dataclass(frozen=True)
class Outputs:
    """One row for each image. Arrays that a model does not have are zero columns wide."""

    log_probabilities: Floats
    features: Floats  # channel means of the inner layers, for telling out-of-distribution images
    evidence: Floats  # the mean magnitude, and the positive tumour evidence outside the head and in all


def _evidence_figures(model: EvidenceModel, images: Tensor, maps: Tensor) -> Tensor:
    tumours = maps[:, model.tumours]
    parts = maps.abs(), outside_anatomy(tumours, images), tumours.relu()
    return torch.stack([part.mean((1, 2, 3)) for part in parts], 1)


@torch.inference_mode()
def _infer_batch(model: Classifier, squares: Pixels, tta: str) -> Outputs:
    device, count = device_of(model), len(squares)
    # Kernels round differently at different batch sizes. At one size, an image's score is its own.
    padded = np.pad(squares, ((0, batch_size(device) - count), (0, 0), (0, 0)))
    images = to_input(torch.from_numpy(padded).to(device), model.settings.size)
    seen: dict[torch.nn.Module, Tensor] = {}

    def record(layer: torch.nn.Module, _: object, output: Tensor) -> None:
        if layer not in seen:  # the first view is the image itself
            seen[layer] = model.grid(output).mean((2, 3), dtype=torch.float32)

    hooks = [layer.register_forward_hook(record) for layer in model.layers().values()]
    try:
        with autocast(device, model.settings.amp):
            scores, maps = classify(model, images, tta)
    finally:
        for hook in hooks:
            hook.remove()
    nothing = scores[:, :0]
    figures = nothing
    if isinstance(model, EvidenceModel) and maps is not None:
        figures = _evidence_figures(model, images, maps)
    parts = scores, torch.cat([nothing, *seen.values()], 1), figures
    return Outputs(*(part[:count].float().cpu().numpy() for part in parts))


def infer(model: Classifier, squares: Pixels, rows: Rows, tta: str | None = None) -> Outputs:
    """Score `squares[rows]`, each once, with the model's test-time views unless `tta` names others."""
    model.eval()
    step = batch_size(device_of(model))
    batches = [
        _infer_batch(model, squares[rows[start : start + step]], tta or model.settings.tta)
        for start in range(0, len(rows), step)
    ]
    return Outputs(*(np.concatenate([getattr(b, field.name) for b in batches]) for field in fields(Outputs)))
