"""A check that needs no masks: does the map show what the model uses?"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from tumorbench.arrays import Floats
from tumorbench.models.base import Classifier
from tumorbench.models.device import autocast

REMOVED = 0.05  # of the image


@torch.no_grad()
def drops(
    model: Classifier, images: Tensor, targets: Tensor, maps: Tensor, random: np.random.Generator
) -> Floats:
    """For each image, the fall in its target's probability without the map's top region, and without
    a region of the same shape at a random place. A removed region takes the image's mean grey."""
    size = images.shape[-1]
    heat = F.interpolate(maps[:, None], size, mode="bilinear").flatten(1)
    top = torch.zeros_like(heat).scatter(1, heat.topk(round(REMOVED * size**2)).indices, 1).view_as(images)
    shifts = random.integers(size, size=(len(top), 2)).tolist()
    elsewhere = torch.stack([region.roll(shift, (1, 2)) for region, shift in zip(top, shifts, strict=True)])
    grey = images.mean((2, 3), keepdim=True)
    with autocast(images.device, model.settings.amp):
        whole, *without = (
            model(torch.lerp(images, grey, region)).softmax(1).gather(1, targets[:, None])
            for region in (torch.zeros_like(top), top, elsewhere)
        )
    return (whole - torch.cat(without, 1)).cpu().numpy()
