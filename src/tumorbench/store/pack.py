"""Decode a dataset into a store."""

from collections.abc import Mapping
from pathlib import Path

from tumorbench.arrays import Mask, Pixels
from tumorbench.datasets.about import About
from tumorbench.datasets.dataset import Dataset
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
    """`transferred` has the masks that the audit found for images without one of their own."""

    def frame(row: int, image: Pixels, mask: Mask | None) -> Square:
        square, (rows, columns) = prepare(image, framing)
        mask = transferred.get(row) if mask is None else mask
        if mask is not None:
            mask = prepare_mask(mask, image.shape, (rows, columns), framing.size)
        height, width = image.shape
        box = columns.start / width, columns.stop / width, rows.start / height, rows.stop / height
        return Square(square, mask, box)

    labels = dataset.table["label"].tolist()
    write_store(folder, dataset.decode(frame, "Decoding"), labels, classes, framing, about)
