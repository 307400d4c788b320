"""Heat maps and outlines, put back where they belong in the user's own pictures."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from tumorbench.arrays import Floats, Mask, Pixels, Rows
from tumorbench.errors import UserError, log
from tumorbench.maps.methods import heat_maps, methods, tumour_odds
from tumorbench.maps.overlay import overlay
from tumorbench.models.checkpoint import Checkpoint
from tumorbench.models.evidence import EvidenceModel
from tumorbench.models.inference import batch_size, device_of, to_input
from tumorbench.models.pooling import run_length
from tumorbench.store.framing import Box
from tumorbench.store.prepare import prepare
from tumorbench.store.store import Framing


@dataclass(frozen=True)
class Framed:
    original: Pixels
    square: Pixels
    box: Box

    @classmethod
    def of(cls, image: Pixels, framing: Framing) -> "Framed":
        return cls(image, *prepare(image, framing))

    def unframed(self, values: Floats) -> Floats:
        """Values over the square, as they lie on the original. They are 0 outside it."""
        full = np.zeros(self.original.shape, np.float32)
        full[self.box] = cv2.resize(values, full[self.box].shape[::-1])
        return full


def map_method(checkpoint: Checkpoint, name: str) -> str:
    """`auto` is the method that was chosen on validation images. This says when that proved nothing."""
    model, known, choice = checkpoint.card.run.model, methods(checkpoint.model), checkpoint.card.heat_map
    if name == "auto" and known:
        name = choice.method if choice else known[0]
    if name not in known:
        raise UserError(f"{model} has no map {name!r}. It has: {', '.join(known) or 'none'}.")
    if not choice:
        doubt = "its checkpoint is from a release that did not record which map is any good"
    elif choice.beats_controls is None:
        doubt = "there were no masks to check its maps against"
    elif not choice.beats_controls:
        doubt = f"on validation images its best map, {choice.method}, did not beat controls that use no model"
    elif name != choice.method:
        doubt = f"{choice.method} did better on validation images"
    else:
        return name
    log.warning("Do not read the %s maps of %s as showing the tumour: %s.", name, model, doubt)
    return name


def require_outlines(checkpoint: Checkpoint) -> None:
    if not (isinstance(checkpoint.model, EvidenceModel) and checkpoint.card.used_masks):
        raise UserError(
            f"{checkpoint.card.run.model} draws no outline. That takes a model such as lesion, "
            "trained on data with masks. For heat maps, use --maps."
        )


def overlays(checkpoint: Checkpoint, frames: Sequence[Framed], chances: Floats, method: str) -> list[Pixels]:
    """The likeliest tumour's map, faded by its chance, so that a healthy scan is not painted."""
    tumours = chances * (np.arange(chances.shape[1]) != checkpoint.card.healthy)
    images = _inputs(checkpoint, frames)
    targets = torch.from_numpy(tumours.argmax(1)).to(images.device)
    maps = heat_maps(checkpoint.model, images, targets, [method], checkpoint.card.framing.size)[method]
    faded = np.asarray(maps.cpu().numpy() * tumours.max(1)[:, None, None], np.float32)
    return [overlay(frame.original, frame.unframed(heat)) for frame, heat in zip(frames, faded, strict=True)]


def side_by_side(pictures: list[Pixels], numbers: Rows) -> Pixels:
    for picture, number in zip(pictures, numbers, strict=True):
        scale = max(picture.shape[1] / 500, 0.3)
        corner = 2, round(2 + 24 * scale)
        cv2.putText(
            picture, f"slice {number}", corner, cv2.FONT_HERSHEY_SIMPLEX, scale, (255,) * 3, 1, cv2.LINE_AA
        )
    return np.hstack(pictures)


def outlines(checkpoint: Checkpoint, frames: Sequence[Framed]) -> list[Mask]:
    """Where a tumour of any class is more likely than none."""
    step, side, found = batch_size(device_of(checkpoint.model)), checkpoint.card.framing.size, []
    for start in range(0, len(frames), step):
        part = frames[start : start + step]
        odds = tumour_odds(checkpoint.model, _inputs(checkpoint, part), side).cpu().numpy()
        found += [frame.unframed(own) > 0 for frame, own in zip(part, odds, strict=True)]
    return found


def persisting(masks: Mask, deciding: range) -> Mask:
    """The regions that are in the deciding slices, or that last for a run of slices elsewhere."""
    from scipy import ndimage

    regions, _ = ndimage.label(masks)
    spans = [range(box[0].start, box[0].stop) for box in ndimage.find_objects(regions)]
    kept = [len(span) >= max(run_length(len(masks)), 2) or bool(set(span) & set(deciding)) for span in spans]
    return np.array([False, *kept])[regions]


def _inputs(checkpoint: Checkpoint, frames: Sequence[Framed]) -> Tensor:
    squares = torch.from_numpy(np.stack([frame.square for frame in frames]))
    return to_input(squares.to(device_of(checkpoint.model)), checkpoint.model.settings.size)
