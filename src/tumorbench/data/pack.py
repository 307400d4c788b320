"""Decode a dataset into a store."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tumorbench.data.dataset import Dataset
from tumorbench.data.images import Mask, Pixels
from tumorbench.data.prepare import prepare, prepare_mask
from tumorbench.data.store import Square, write_store
from tumorbench.settings.run import Framing


def pack(
    dataset: Dataset,
    carried: Mapping[int, Mask],
    classes: list[str],
    framing: Framing,
    about: dict[str, Any],
    folder: Path,
) -> None:
    """`carried` has the masks that the audit found for images without one of their own."""

    def frame(row: int, image: Pixels, mask: Mask | None) -> Square:
        square, (rows, columns) = prepare(image, framing)
        mask = carried.get(row) if mask is None else mask
        if mask is not None:
            mask = prepare_mask(mask, image.shape, (rows, columns), framing.size)
        height, width = image.shape
        box = columns.start / width, columns.stop / width, rows.start / height, rows.stop / height
        return Square(square, mask, box)

    labels = dataset.table["label"].tolist()
    write_store(folder, dataset.decode(frame, "Decoding"), labels, classes, framing, about)
