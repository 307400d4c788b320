"""Use a trained model on new files."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from pathlib import Path

import cv2
import numpy as np
import torch

from tumorbench.arrays import Floats, Pixels
from tumorbench.datasets.finding import find_images
from tumorbench.errors import UserError, log
from tumorbench.formats.images import File, read_slices
from tumorbench.formats.nifti import is_nifti
from tumorbench.maps.methods import heat_maps, methods
from tumorbench.maps.overlay import overlay
from tumorbench.models.checkpoint import Checkpoint
from tumorbench.models.device import pick_device
from tumorbench.models.inference import batch_size, device_of, to_input
from tumorbench.store.prepare import Box, prepare
from tumorbench.threads import read_ahead

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Prediction:
    """`status` is ok, close_call, unfamiliar or error. The last two have no `label`."""

    file: str
    slice: int | None
    status: str
    label: str | None = None
    probabilities: dict[str, float] = field(default_factory=dict)  # calibrated
    error: str | None = None
    overlay: Pixels | None = field(default=None, repr=False)  # RGB, at the original size


@dataclass(frozen=True)
class _Slice:
    file: str
    number: int | None
    square: Pixels
    box: Box
    original: Pixels | None  # kept only for an overlay


class Predictor:
    """A checkpoint folder, ready to predict. It needs no network and runs no pickle."""

    def __init__(self, folder: PathLike, device: str = "auto", demo: bool = False) -> None:
        self.checkpoint = Checkpoint.load(Path(folder), pick_device(device))
        self.card = self.checkpoint.card
        self.classes = self.card.classes
        if self.card.data.synthetic and not demo:
            raise UserError(
                f"{folder} was trained on synthetic phantoms, so its answers about real scans mean nothing. "
                "To run it as a demonstration, pass --demo (in Python, demo=True)."
            )

    def inputs(self, images: Iterable[Pixels]) -> Floats:
        """8-bit grey images of any size, as the network and its ONNX export take them."""
        squares = np.stack([prepare(image, self.card.framing)[0] for image in images])
        return to_input(torch.from_numpy(squares), self.checkpoint.model.settings.size).numpy()

    def predict(self, *paths: PathLike) -> list[Prediction]:
        """A prediction for each image or slice in these files, folders, zips and manifests."""
        return list(self.stream(paths))

    def stream(self, paths: Iterable[PathLike], maps: str | None = None) -> Iterator[Prediction]:
        """The same in constant memory. With `maps`, a method's name or "auto", each has an overlay."""
        method = maps and self._method(maps)
        items = chain.from_iterable(read_ahead(partial(self._start, keep=bool(method)), _files(paths)))
        while batch := list(islice(items, batch_size(device_of(self.checkpoint.model)))):
            scored = self._score([item for item in batch if isinstance(item, _Slice)], method)
            yield from (next(scored) if isinstance(item, _Slice) else item for item in batch)

    def _method(self, name: str) -> str:
        """`auto` is the method that was chosen on validation images. This says when that proved nothing."""
        model, known, choice = self.card.run.model, methods(self.checkpoint.model), self.card.heat_map
        if name == "auto" and known:
            name = choice.method if choice else known[0]
        if name not in known:
            raise UserError(f"{model} has no map {name!r}. It has: {', '.join(known) or 'none'}.")
        if not choice:
            doubt = "its checkpoint is from a release that did not record which map is any good"
        elif choice.beats_controls is None:
            doubt = "there were no masks to check its maps against"
        elif not choice.beats_controls:
            doubt = (
                f"on validation images its best map, {choice.method}, did not beat controls that use no model"
            )
        elif name != choice.method:
            doubt = f"{choice.method} did better on validation images"
        else:
            return name
        log.warning("Do not read the %s maps of %s as showing the tumour: %s.", name, model, doubt)
        return name

    def _start(self, file: File | Prediction, keep: bool) -> Iterable[_Slice | Prediction]:
        """Decode a file's first slice now. The others wait their turn, or a stack would fill the memory."""
        if isinstance(file, Prediction):
            return [file]
        slices = self._decode(file, keep)
        if is_nifti(file.name):  # its first slice would load the whole volume
            return slices
        return chain(list(islice(slices, 1)), slices)

    def _decode(self, file: File, keep: bool) -> Iterator[_Slice | Prediction]:
        try:
            for number, image in read_slices(file):
                square, box = prepare(image, self.card.framing)
                yield _Slice(str(file), number, square, box, image if keep else None)
        except UserError as error:
            yield Prediction(str(file), None, "error", error=str(error))

    def _score(self, slices: list[_Slice], method: str | None) -> Iterator[Prediction]:
        squares = np.stack([item.square for item in slices])
        found = self.checkpoint.predict(squares, np.arange(len(slices)))
        heat = self._heat(squares, found.calibrated, method) if method else None
        for index, item in enumerate(slices):
            probabilities, unfamiliar = found.calibrated[index], found.unfamiliar[index]
            if not found.finite[index]:
                error = f"{item.file}: the model's output is not finite, so its weights may be damaged"
                yield Prediction(item.file, item.number, "error", error=error)
                continue
            yield Prediction(
                item.file,
                item.number,
                status="unfamiliar" if unfamiliar else "close_call" if found.close_call[index] else "ok",
                label=None if unfamiliar else self.classes[probabilities.argmax()],
                probabilities=dict(zip(self.classes, probabilities.tolist(), strict=True)),
                overlay=None if heat is None else _overlay(item, heat[index] * (not unfamiliar)),
            )

    def _heat(self, squares: Pixels, probabilities: Floats, method: str) -> Floats:
        """The likeliest tumour's map, faded by its probability, so that a healthy scan is not painted."""
        model, healthy = self.checkpoint.model, self.card.run.healthy_index(self.classes)
        tumours = probabilities * (np.arange(len(self.classes)) != healthy)
        images = to_input(torch.from_numpy(squares).to(device_of(model)), self.checkpoint.model.settings.size)
        targets = torch.from_numpy(tumours.argmax(1)).to(images.device)
        maps = heat_maps(model, images, targets, [method], self.card.framing.size)[method]
        return np.asarray(maps.cpu().numpy() * tumours.max(1)[:, None, None], np.float32)


def _files(paths: Iterable[PathLike]) -> Iterator[File | Prediction]:
    """A bad path gives an error in its place."""
    for path in map(Path, paths):
        try:
            yield from find_images([path])
        except UserError as error:
            yield Prediction(str(path), None, "error", error=str(error))


def _overlay(item: _Slice, heat: Floats) -> Pixels:
    assert item.original is not None
    full = np.zeros(item.original.shape, np.float32)
    full[item.box] = cv2.resize(heat, full[item.box].shape[::-1])
    return overlay(item.original, full)
