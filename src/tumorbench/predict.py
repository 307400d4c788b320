"""Use a trained model on new files."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from tumorbench.data.images import File, Pixels, read_slices
from tumorbench.data.layout import find_images
from tumorbench.data.prepare import Box, prepare
from tumorbench.errors import UserError
from tumorbench.models.build import healthy_index
from tumorbench.models.checkpoint import Checkpoint
from tumorbench.models.device import pick_device
from tumorbench.models.inference import batch_size, device_of, to_input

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
        if self.card.data["synthetic"] and not demo:
            raise UserError(
                f"{folder} was trained on synthetic phantoms, so its answers about real scans mean nothing. "
                "To run it as a demonstration, pass --demo (in Python, demo=True)."
            )

    def inputs(self, images: Iterable[Pixels]) -> NDArray[np.float32]:
        """8-bit grey images of any size, as the network and its ONNX export take them."""
        squares = np.stack([prepare(image, self.card.framing)[0] for image in images])
        return to_input(torch.from_numpy(squares), self.card.run.arch.size).numpy()

    def predict(self, *paths: PathLike) -> list[Prediction]:
        """A prediction for each image or slice in these files, folders, zips and manifests."""
        return list(self.stream(paths))

    def stream(self, paths: Iterable[PathLike], maps: str | None = None) -> Iterator[Prediction]:
        """The same in constant memory. With `maps`, a method's name or "auto", each has an overlay."""
        method = maps and self._method(maps)
        items = self._read(map(Path, paths), keep=bool(method))
        while batch := list(islice(items, batch_size(device_of(self.checkpoint.model)))):
            scored = self._score([item for item in batch if isinstance(item, _Slice)], method)
            yield from (next(scored) if isinstance(item, _Slice) else item for item in batch)

    def _method(self, name: str) -> str:
        from tumorbench.explain.maps import methods

        known = methods(self.checkpoint.model)
        if name not in ["auto", *known] or not known:
            raise UserError(
                f"{self.card.run.model} has no map {name!r}. It has: {', '.join(known) or 'none'}."
            )
        return known[0] if name == "auto" else name

    def _decode(self, file: File, keep: bool) -> list[_Slice | Prediction]:
        found: list[_Slice | Prediction] = []
        try:
            for number, image in read_slices(file):
                found.append(
                    _Slice(str(file), number, *prepare(image, self.card.framing), image if keep else None)
                )
        except UserError as error:
            found.append(Prediction(str(file), None, "error", error=str(error)))
        return found

    def _read(self, paths: Iterable[Path], keep: bool) -> Iterator[_Slice | Prediction]:
        """Decode a few files ahead, in order. A bad path gives an error in its place."""
        ahead: deque[Future[list[_Slice | Prediction]]] = deque()
        with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
            for path in paths:
                try:
                    for file in find_images([path]):
                        ahead.append(pool.submit(self._decode, file, keep))
                        if len(ahead) > 8:
                            yield from ahead.popleft().result()
                except UserError as error:
                    ahead.append(Future())
                    ahead[-1].set_result([Prediction(str(path), None, "error", error=str(error))])
            while ahead:
                yield from ahead.popleft().result()

    def _score(self, slices: list[_Slice], method: str | None) -> Iterator[Prediction]:
        squares = np.stack([item.square for item in slices])
        verdicts = self.checkpoint.judge(squares, np.arange(len(slices)))
        heat = self._heat(squares, verdicts.calibrated, method) if method else None
        for index, item in enumerate(slices):
            probabilities, unfamiliar = verdicts.calibrated[index], verdicts.unfamiliar[index]
            yield Prediction(
                item.file,
                item.number,
                status="unfamiliar" if unfamiliar else "close_call" if verdicts.close_call[index] else "ok",
                label=None if unfamiliar else self.classes[probabilities.argmax()],
                probabilities=dict(zip(self.classes, probabilities.tolist(), strict=True)),
                overlay=None if heat is None else _overlay(item, heat[index] * (not unfamiliar)),
            )

    def _heat(self, squares: Pixels, probabilities: NDArray[np.float64], method: str) -> NDArray[np.float32]:
        """The likeliest tumour's map, faded by its probability, so that a healthy scan is not painted."""
        from tumorbench.explain.maps import heat_maps

        model, healthy = self.checkpoint.model, healthy_index(self.card.run, self.classes)
        tumours = probabilities * (np.arange(len(self.classes)) != healthy)
        images = to_input(torch.from_numpy(squares).to(device_of(model)), self.card.run.arch.size)
        targets = torch.from_numpy(tumours.argmax(1)).to(images.device)
        maps = heat_maps(model, self.card, images, targets, [method], self.card.framing.size)[method]
        return np.asarray(maps.cpu().numpy() * tumours.max(1)[:, None, None], np.float32)


def _overlay(item: _Slice, heat: NDArray[np.float32]) -> Pixels:
    assert item.original is not None
    full = np.zeros(item.original.shape, np.float32)
    full[item.box] = cv2.resize(heat, full[item.box].shape[::-1])
    colour = cv2.applyColorMap((full * 255).astype(np.uint8), cv2.COLORMAP_INFERNO)[..., ::-1]
    opacity = 0.6 * full[..., None]
    return np.asarray((1 - opacity) * item.original[..., None] + opacity * colour, np.uint8)
