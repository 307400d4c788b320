"""Heat maps: the CAM family at three depths, attention rollout, and a model's own evidence."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tumorbench.models.base import Classifier
from tumorbench.models.device import autocast, fuse_attention
from tumorbench.models.evidence import EvidenceModel
from tumorbench.models.inference import classify

REFERENCE = "gradcam-last"  # the transformer paper's method
_CAMS = [f"{kind}-{depth}" for kind in ("gradcam", "hirescam", "layercam") for depth in ("last", "middle")]
_CAMS += ["layercam-early"]


def methods(model: Classifier) -> list[str]:
    """The methods that apply to a model, its own evidence first."""
    if not model.layers():
        return []
    own = ["evidence"] if isinstance(model, EvidenceModel) else []
    rollout = ["rollout"] if _attention_taps(model) else []
    cams = [method for method in _CAMS if method.split("-")[1] in model.layers()]
    return [*own, *cams, *rollout]


def _attention_taps(model: Classifier) -> list[nn.Module]:
    """Where global attention weights pass by. Windowed attention has no rollout."""
    if not model.transformer_blocks:
        return []
    return [module for name, module in model.named_modules() if name.endswith("attn.attn_drop")]


def activations_and_gradients(
    model: Classifier, images: Tensor, targets: Tensor, depths: Iterable[str]
) -> dict[str, tuple[Tensor, Tensor]]:
    """Each named layer's output, and the gradient of the target logits there, as grids."""
    layers, seen = {depth: model.layers()[depth] for depth in depths}, {}

    def record(layer: nn.Module, _: object, output: Tensor) -> Tensor:
        seen[layer] = output.requires_grad_()
        return output.clone()  # a later in-place step must not change what was recorded

    hooks = [layer.register_forward_hook(record) for layer in set(layers.values())]
    try:
        with torch.enable_grad(), autocast(images.device, model.settings.amp):
            score = model(images).gather(1, targets[:, None]).sum()
    finally:
        for hook in hooks:
            hook.remove()
    outputs = [seen[layer] for layer in layers.values()]
    gradients = torch.autograd.grad(score, outputs)
    return {
        depth: (model.grid(output.detach()).float(), model.grid(gradient).float())
        for depth, output, gradient in zip(layers, outputs, gradients, strict=True)
    }


def _cam(kind: str, activations: Tensor, gradients: Tensor) -> Tensor:
    """Each CAM sums a layer's channels. They differ in how the gradients weigh the channels."""
    weights = gradients.cpu().numpy()
    if kind == "gradcam":
        weights = weights.mean((2, 3), keepdims=True)
    elif kind == "layercam":
        weights = np.maximum(weights, 0)
    return torch.from_numpy((weights * activations.cpu().numpy()).sum(1)).to(activations.device).relu()


@torch.no_grad()
def _rollout(model: Classifier, images: Tensor) -> Tensor:
    """Abnar and Zuidema's rollout: what the head reads, traced back through attention and residuals."""
    attention: list[Tensor] = []
    fuse_attention(model, False)
    hooks = [
        tap.register_forward_hook(lambda _, __, output: attention.append(output.float().mean(1)))
        for tap in _attention_taps(model)
    ]
    try:
        with autocast(images.device, model.settings.amp):
            model(images)
    finally:
        for hook in hooks:
            hook.remove()
    flow = torch.zeros_like(attention[0][:, :1])
    reads_token = getattr(model.trunk, "global_pool", "") == "token"
    flow[:, :, slice(1) if reads_token else slice(model.prefix_tokens, None)] = 1
    for weights in reversed(attention):
        flow = (flow + flow @ weights) / 2
    return model.grid(flow.transpose(1, 2))[:, 0]


def _enlarge(maps: Tensor, side: int) -> Tensor:
    return F.interpolate(maps[:, None], side, mode="bicubic")[:, 0]


def _evidence_maps(model: Classifier, images: Tensor) -> Tensor:
    with autocast(images.device, model.settings.amp):
        _, maps = classify(model, images, "mirror" if model.settings.tta == "mirror" else "none")
    assert maps is not None
    return maps


@torch.no_grad()
def _evidence(model: Classifier, images: Tensor, targets: Tensor, side: int) -> Tensor:
    assert isinstance(model, EvidenceModel)
    maps = _evidence_maps(model, images)
    logits = _enlarge(maps[torch.arange(len(maps)), targets], side)
    if model.settings.masks:  # trained as the odds of a tumour at each place
        return logits.sigmoid()
    # Otherwise, each place's weight in the pooled logit.
    return (model.settings.sharpness * (logits - logits.amax((1, 2), keepdim=True))).exp()


@torch.no_grad()
def tumour_odds(model: Classifier, images: Tensor, side: int) -> Tensor:
    """The log-odds of a tumour of any class at each place, as the mask loss trains them."""
    assert isinstance(model, EvidenceModel)
    return _enlarge(_evidence_maps(model, images)[:, model.tumours].logsumexp(1), side)


def peak_of_one(maps: Tensor) -> Tensor:
    return maps / maps.amax((1, 2), keepdim=True).clamp(min=1e-30)


def heat_maps(
    model: Classifier, images: Tensor, targets: Tensor, wanted: Iterable[str], side: int
) -> dict[str, Tensor]:
    """For each method, the target classes' maps: batch x side x side, with a peak of 1 unless blank."""
    model.requires_grad_(False)
    wanted = list(dict.fromkeys(wanted))
    depths = sorted({method.split("-")[1] for method in wanted if "-" in method})
    captured = activations_and_gradients(model, images, targets, depths) if depths else {}
    maps = {}
    for method in wanted:
        if method == "evidence":
            heat = _evidence(model, images, targets, side)
        elif method == "rollout":
            heat = _enlarge(_rollout(model, images), side).relu()
        else:
            kind, depth = method.split("-")
            heat = _enlarge(_cam(kind, *captured[depth]), side).relu()
        maps[method] = peak_of_one(heat)
    return maps
