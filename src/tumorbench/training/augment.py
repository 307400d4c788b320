"""Batched augmentation on the training device. Masks follow their images."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional as F

from tumorbench.models.inference import warp


@dataclass(frozen=True)
class Batch:
    images: Tensor  # batch x 1 x side x side, in 0..1
    labels: Tensor
    masks: Tensor | None = None  # shaped like the images; None when training on labels alone
    known: Tensor | None = None  # whose mask can be trusted: those that have one, and the tumour-free
    bags: list[int] | None = None  # if any example is a bag, how many of the images each example has


def uniform(low: float, high: float, count: int, device: torch.device) -> Tensor:
    return torch.empty(count, device=device).uniform_(low, high)


def _mirrors(count: int, device: torch.device) -> Tensor:
    return torch.where(uniform(0, 1, count, device) < 0.5, -1.0, 1.0)


def _mri_matrices(count: int, device: torch.device) -> Tensor:
    """A mild zoom, stretch, turn, shift and mirror, which keep the brain in view."""
    zoom, stretch = uniform(0.75, 1.1, count, device), uniform(-0.1, 0.1, count, device).exp()
    angle = uniform(-15, 15, count, device).deg2rad()
    width, height = zoom * stretch * _mirrors(count, device), zoom / stretch
    x, y = (uniform(-1, 1, count, device) * (0.05 + (1 - zoom).abs() / 2) for _ in range(2))
    cos, sin = angle.cos(), angle.sin()
    return torch.stack([width * cos, -height * sin, x, width * sin, height * cos, y], 1).view(-1, 2, 3)


def _crop_matrices(count: int, device: torch.device) -> Tensor:
    """Random resized crops of 0.08-1 of the area at 3:4-4:3: the first of ten draws that fits."""
    area = uniform(0.08, 1, count * 10, device).view(count, 10)
    ratio = uniform(math.log(3 / 4), math.log(4 / 3), count * 10, device).view(count, 10).exp()
    sides = torch.stack([area * ratio, area / ratio]).sqrt()
    first = (sides.amax(0) <= 1).byte().argmax(1)
    width, height = sides[:, torch.arange(count, device=device), first].clamp(max=1)
    x, y = (uniform(-1, 1, count, device) * (1 - side) for side in (width, height))
    zero = torch.zeros_like(x)
    return torch.stack([width * _mirrors(count, device), zero, x, zero, height, y], 1).view(-1, 2, 3)


def draw_matrices(kind: str, count: int, device: torch.device) -> Tensor:
    if kind == "none":
        return torch.eye(2, 3, device=device).expand(count, 2, 3)
    return _crop_matrices(count, device) if kind == "imagenet" else _mri_matrices(count, device)


def resized_crops(images: Tensor, matrices: Tensor, size: int, bicubic: Tensor) -> Tensor:
    """Upright crops, antialiased as test images are: the filter widens with the factor of shrinking."""
    side, device = images.shape[-1], images.device
    line = (torch.arange(size, device=device) * 2 + 1) / size - 1

    def weights(axis: int) -> Tensor:  # batch x 1 x output pixels x input pixels
        scale, shift = matrices[:, axis, axis, None], matrices[:, axis, 2, None]
        centres = (scale * line + shift + 1) * side / 2 - 0.5
        reach = (scale.abs() * side / size).clamp(min=1)
        distance = (torch.arange(side, device=device) - centres[..., None]).abs() / reach[..., None]
        # Keys's cubic with a = -0.5, as in Pillow.
        near, far = (1.5 * distance - 2.5) * distance**2 + 1, -0.5 * (distance - 1) * (distance - 2) ** 2
        cubic = torch.where(distance < 1, near, far) * (distance < 2)
        kernel = torch.where(bicubic[:, None, None], cubic, (1 - distance).clamp(min=0))
        return (kernel / kernel.sum(2, keepdim=True))[:, None]

    return (weights(1) @ images @ weights(0).mT).clamp(0, 1)


def _each(images: Tensor, low: float, high: float) -> Tensor:
    return uniform(low, high, len(images), images.device).view(-1, 1, 1, 1)


def _colour_jitter(images: Tensor) -> Tensor:
    """Brightness and contrast by 0.4, in random order. Saturation does nothing to a grey image."""
    brightness, contrast, first = _each(images, 0.6, 1.4), _each(images, 0.6, 1.4), _each(images, 0, 1) < 0.5
    images = (images * torch.where(first, brightness, 1)).clamp(0, 1)
    images = torch.lerp(images.mean((2, 3), keepdim=True), images, contrast).clamp(0, 1)
    return (images * torch.where(first, 1, brightness)).clamp(0, 1)


def _scanner_jitter(images: Tensor) -> Tensor:
    """Gamma, gain and an uneven field, as between scanners."""
    field = uniform(0.85, 1.15, len(images) * 9, images.device).view(-1, 1, 3, 3)
    field = F.interpolate(field, images.shape[2:], mode="bilinear", align_corners=True)
    return (images ** _each(images, -0.35, 0.35).exp() * _each(images, 0.8, 1.2) * field).clamp(0, 1)


def augment(batch: Batch, kind: str, size: int) -> Batch:
    if kind == "none" and batch.images.shape[-1] == size:
        return batch
    matrices = draw_matrices(kind, len(batch.images), batch.images.device)
    if kind == "imagenet":
        bicubic = uniform(0, 1, len(matrices), matrices.device) < 0.5
        images = _colour_jitter(resized_crops(batch.images, matrices, size, bicubic))
    else:
        images = warp(batch.images, matrices, size)
    if kind == "mri":
        images = _scanner_jitter(images)
    masks = None if batch.masks is None else warp(batch.masks, matrices, size)
    return replace(batch, images=images, masks=masks)
