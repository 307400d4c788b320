"""The packed store: every image and mask, framed alike, in memory-mapped files."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from tumorbench.arrays import Floats, Mask, Pixels, Rows
from tumorbench.datasets.about import About
from tumorbench.files import atomic, remove
from tumorbench.records import Record


class Framing(Record):
    """How a decoded image becomes a square of the store."""

    size: Annotated[int, Field(ge=32, le=1024)]
    crop: bool  # crop to the head and stretch the contrast, in place of a plain resize


class _Index(Record):
    format: int = 1
    classes: list[str]
    framing: Framing
    about: About
    digest: str


class Square(NamedTuple):
    image: Pixels
    mask: Mask | None = None
    box: tuple[float, ...] = (0.0, 1.0, 0.0, 1.0)


@dataclass(frozen=True)
class Store:
    """Row i is row i of the dataset."""

    images: Pixels  # rows x size x size
    mask_bits: Pixels  # the same, eight pixels to a byte along the last axis
    has_mask: Mask
    boxes: Floats  # left, right, top and bottom of each square, as shares of its original
    labels: Rows  # indices into `classes`
    classes: list[str]
    framing: Framing
    about: About
    digest: str  # of the pixels, masks and labels

    @classmethod
    def load(cls, folder: Path) -> "Store":
        index = _Index.load(folder / "store.json")
        return cls(
            images=np.load(folder / "images.npy", mmap_mode="r"),
            mask_bits=np.load(folder / "masks.npy", mmap_mode="r"),
            has_mask=np.load(folder / "has_mask.npy"),
            boxes=np.load(folder / "boxes.npy"),
            labels=np.load(folder / "labels.npy"),
            classes=index.classes,
            framing=index.framing,
            about=index.about,
            digest=index.digest,
        )

    def masks(self, rows: Rows | int) -> Mask:
        """Tumour masks, empty where `has_mask` is false."""
        return np.unpackbits(self.mask_bits[rows], axis=-1, count=self.framing.size).view(bool)


def write_store(
    folder: Path,
    squares: Iterable[Square],
    labels: list[str],
    classes: list[str],
    framing: Framing,
    about: About,
) -> None:
    """Stream squares to disk. Plain writes keep memory flat, and fail cleanly on a full disk."""
    size, has_mask, boxes = framing.size, [], []
    digest = hashlib.sha256(repr(labels).encode())
    remove(folder)
    with atomic(folder) as scratch:
        scratch.mkdir()
        with (scratch / "images.npy").open("wb") as images, (scratch / "masks.npy").open("wb") as masks:
            for file, width in ((images, size), (masks, -(-size // 8))):
                header = {"descr": "|u1", "fortran_order": False, "shape": (len(labels), size, width)}
                np.lib.format.write_array_header_1_0(file, header)
            for image, mask, box in squares:
                bits = np.packbits(np.zeros((size, size), bool) if mask is None else mask, axis=-1)
                for file, content in ((images, image.tobytes()), (masks, bits.tobytes())):
                    file.write(content)
                    digest.update(content)
                has_mask.append(bits.any())
                boxes.append(box)
        np.save(scratch / "boxes.npy", np.array(boxes, np.float32))
        np.save(scratch / "has_mask.npy", np.array(has_mask, bool))
        np.save(scratch / "labels.npy", np.array([classes.index(label) for label in labels], np.int64))
        index = _Index(classes=classes, framing=framing, about=about, digest=digest.hexdigest())
        index.save(scratch / "store.json")
