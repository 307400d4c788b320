"""Answer for pictures, for whole scans, and for their slices."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, islice
from pathlib import Path

import numpy as np

from tumorbench.arrays import Floats, Mask, Pixels, spaced
from tumorbench.errors import UserError, log
from tumorbench.formats.images import read_image
from tumorbench.formats.volumes import read_slices, shows_head
from tumorbench.models.device import pick_device
from tumorbench.models.ensemble import load_model
from tumorbench.models.inference import batch_size, device_of
from tumorbench.models.referral import Predictions
from tumorbench.predict import drawing
from tumorbench.predict.drawing import Framed
from tumorbench.predict.inputs import Found, find, is_scan
from tumorbench.predict.prediction import Prediction
from tumorbench.store.framing import network_input
from tumorbench.threads import read_ahead

PathLike = str | os.PathLike[str]
Pending = tuple[Prediction, Framed | None]  # what is known before the model runs. Without a frame, an error

FEWEST_SLICES = 10  # that could cover a head
MOST_SHOWN = 6  # deciding slices in a scan's picture


class Predictor:
    """A checkpoint folder, ready to predict. Folds are averaged.

    That of a user's own network carries code, which outside its study runs only with `trust_code`.
    """

    def __init__(
        self, folder: PathLike, device: str = "auto", demo: bool = False, trust_code: bool = False
    ) -> None:
        self.model = load_model(Path(folder), pick_device(device), trust_code)
        self.card, self.checkpoint = self.model.card, self.model.lead  # the latter draws maps and outlines
        self.classes = self.card.classes
        if self.card.data.synthetic and not demo:
            raise UserError(
                f"{folder} was trained on synthetic phantoms, so its answers about real scans mean nothing. "
                "To run it as a demonstration, pass --demo (in Python, demo=True)."
            )

    def inputs(self, images: Iterable[Pixels]) -> Floats:
        """8-bit grey images of any size, as the network and its ONNX export take them."""
        framing = self.card.framing
        return np.stack(
            [network_input(image, framing.size, framing.crop, self.model.size) for image in images]
        )

    def predict(self, *paths: PathLike, slices: bool = False, series: Sequence[str] = ()) -> list[Prediction]:
        """A prediction for each picture and scan in these files, folders, zips and manifests."""
        return list(self.stream(paths, slices=slices, series=series))

    def stream(
        self,
        paths: Iterable[PathLike],
        maps: str | None = None,
        masks: bool = False,
        slices: bool = False,
        series: Sequence[str] = (),
    ) -> Iterator[Prediction]:
        """The same, with one scan in memory at a time. `maps` is a method's name or "auto"."""
        method = drawing.map_method(self.checkpoint, maps) if maps else None
        if masks:
            drawing.require_outlines(self.checkpoint)
        wanted = [series] if isinstance(series, str) else series
        return self._stream(find(map(Path, paths), wanted), method, masks, slices)

    def _stream(
        self, everything: Iterable[Found | Prediction], method: str | None, masks: bool, slices: bool
    ) -> Iterator[Prediction]:
        _, note = self.card.doubt_about_scans()
        for are_scans, alike in groupby(everything, is_scan):
            if not are_scans:
                yield from self._singly(read_ahead(self._read_picture, alike), method, masks)
                continue
            if note and not slices:
                log.warning("About the answers of %s for whole scans: %s.", self.card.run.model, note)
                note = None
            for found in alike:
                assert isinstance(found, Found)
                yield from self._scan(found, method, masks, slices)

    def _read_picture(self, found: Found | Prediction) -> Pending:
        if isinstance(found, Prediction):
            return found, None
        try:
            image = read_image(found.root / found.item.file)
        except UserError as error:
            return Prediction.failed(found.name, error), None
        return Prediction(found.name, None, ""), Framed.of(image, self.card.framing)

    def _singly(self, pending: Iterator[Pending], method: str | None, masks: bool) -> Iterator[Prediction]:
        while batch := list(islice(pending, batch_size(device_of(self.checkpoint.model)))):
            answers = self._batch([(known, frame) for known, frame in batch if frame], method, masks)
            yield from (next(answers) if frame else known for known, frame in batch)

    def _batch(
        self, batch: list[tuple[Prediction, Framed]], method: str | None, masks: bool
    ) -> Iterator[Prediction]:
        frames = [frame for _, frame in batch]
        found = self.model.predict(np.stack([frame.square for frame in frames]), np.arange(len(frames)))
        answers = [self._answer(known, found, index) for index, (known, _) in enumerate(batch)]
        if method and found.finite.all():
            chances = found.calibrated * ~found.unfamiliar[:, None]
            for index, overlay in enumerate(drawing.overlays(self.checkpoint, frames, chances, method)):
                answers[index] = replace(answers[index], overlay=overlay)
        if masks and found.finite.all():
            for index, outline in enumerate(drawing.outlines(self.checkpoint, frames)):
                answers[index] = replace(answers[index], outline=outline & self._sees_tumour(found, index))
        yield from answers

    def _scan(self, found: Found, method: str | None, masks: bool, by_slice: bool) -> Iterator[Prediction]:
        stack = found.item.stack
        assert stack is not None
        volume = "" if stack.volume is None else f" volume {stack.volume}"
        series = (found.item.header.description + volume).strip()
        known = Prediction(found.name, None, "", series=series or None)
        try:
            images = read_slices(found.root, stack)
        except UserError as error:
            yield replace(known, status="error", error=str(error))
            return
        if not by_slice:
            whole = self._whole(known, images, method, masks)
            notes = [whole.note]
            if len(images) < FEWEST_SLICES or not stack.grid.is_even:
                notes.append("the scan has few slices or uneven gaps, so part of the head may be missing")
            yield replace(whole, grid=stack.grid, note="; ".join(filter(None, notes)) or None)
            return
        frames, positions = stack.grid.frames(), stack.grid.positions()

        def pending(number: int) -> Pending:
            file = str(found.root / stack.frames[frames[number]][0]) if frames else found.name
            position = round(float(positions[number]), 2) if stack.grid.placed else None
            frame = Framed.of(images[number], self.card.framing)
            return replace(known, file=file, slice=number, position=position), frame

        outline = self._whole(known, images, None, masks).outline if masks else None
        for answer in self._singly(read_ahead(pending, range(len(images))), method, masks=False):
            yield replace(answer, outline=outline, grid=stack.grid) if answer.slice == 0 else answer

    def _whole(self, known: Prediction, images: Pixels, method: str | None, masks: bool) -> Prediction:
        numbers = np.flatnonzero(shows_head(images))
        frames = [Framed.of(images[number], self.card.framing) for number in numbers]
        found, deciding = self.model.predict_scan(np.stack([frame.square for frame in frames]))
        if not found.finite[0]:
            return self._answer(known, found, 0)
        answer, (status, note) = self._answer(known, found, 0), self.card.doubt_about_scans()
        answer = replace(answer, deciding_slices=tuple(numbers[deciding].tolist()), note=note)
        if status == "unreliable":
            answer = replace(answer, status=status, label=None)
        elif status and answer.status == "ok":
            answer = replace(answer, status=status)
        if method:
            shown = deciding.start + spaced(len(deciding), MOST_SHOWN)
            chances = np.repeat(found.calibrated * ~found.unfamiliar, len(shown), 0)
            pictures = drawing.overlays(self.checkpoint, [frames[place] for place in shown], chances, method)
            answer = replace(answer, overlay=drawing.side_by_side(pictures, numbers[shown]))
        if masks:
            outline: Mask = np.zeros(images.shape, bool)
            if self._sees_tumour(found, 0):
                outline[numbers] = drawing.persisting(
                    np.stack(drawing.outlines(self.checkpoint, frames)), deciding
                )
            answer = replace(answer, outline=outline)
        return answer

    def _sees_tumour(self, found: Predictions, index: int) -> bool:
        return bool(found.calibrated[index].argmax() != self.card.healthy and not found.unfamiliar[index])

    def _answer(self, known: Prediction, found: Predictions, index: int) -> Prediction:
        if not found.finite[index]:
            error = f"{known.file}: the model's output is not finite, so its weights may be damaged"
            return replace(known, status="error", error=error)
        probabilities, unfamiliar = found.calibrated[index], found.unfamiliar[index]
        return replace(
            known,
            status="unfamiliar" if unfamiliar else "close_call" if found.close_call[index] else "ok",
            label=None if unfamiliar else self.classes[probabilities.argmax()],
            probabilities=dict(zip(self.classes, probabilities.tolist(), strict=True)),
        )
