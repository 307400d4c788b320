"""Decode a dataset into a store."""

from collections.abc import Mapping
from pathlib import Path

from tumorbench.arrays import Mask, Pixels
from tumorbench.datasets.about import About
from tumorbench.datasets.dataset import Dataset
from tumorbench.datasets.scans import Slices
from tumorbench.store.prepare import prepare, prepare_mask
from tumorbench.store.store import Framing, Square, write_store


def pack(
    dataset: Dataset,
    transferred: Mapping[int, Mask],
    classes: list[str],
    framing: Framing,
    about: About,
    folder: Path,
) -> None:
    """`transferred` has the masks that the audit found for pictures without one of their own."""
    is_scan = dataset.is_scan

    def frame(row: int, slices: Slices) -> Square | list[Square]:
        masks = [transferred.get(row)] * len(slices.images) if slices.masks is None else list(slices.masks)
        squares = [_square(image, mask, framing) for image, mask in zip(slices.images, masks, strict=True)]
        return squares if is_scan[row] else squares[0]

    labels = dataset.table["label"].tolist()
    write_store(folder, dataset.decode(frame, "Decoding"), labels, classes, framing, about)


def _square(image: Pixels, mask: Mask | None, framing: Framing) -> Square:
    square, (rows, columns) = prepare(image, framing)
    height, width = image.shape
    box = columns.start / width, columns.stop / width, rows.start / height, rows.stop / height
    if mask is None or not mask.any():
        return Square(square, None, box)
    return Square(square, prepare_mask(mask, image.shape, (rows, columns), framing.size), box)
