"""The packed store: every picture, slice and mask, framed alike, in memory-mapped files."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from tumorbench.arrays import Floats, Mask, Pixels, Rows
from tumorbench.datasets.about import About
from tumorbench.files import atomic, remove
from tumorbench.records import Record
from tumorbench.store.corrections import NO_CORRECTIONS, Corrections

SCANS = "scans.npz"  # only in a store that has whole scans


class Framing(Record):
    """How a decoded image becomes a square of the store."""

    size: Annotated[int, Field(ge=32, le=1024)]
    crop: bool  # crop to the head and stretch the contrast, in place of a plain resize


class _Index(Record):
    format: int = 2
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
    """Row i is row i of the dataset. A picture is one slice, so without scans a row is a slice."""

    # For each slice:
    images: Pixels  # slices x size x size
    mask_bits: Pixels  # the same, eight pixels to a byte along the last axis
    boxes: Floats  # left, right, top and bottom of each square, as shares of its original
    areas: Rows  # of the lesion, in pixels. Empty without scans
    # For each row:
    starts: Rows  # its first slice, and at the end the number of slices
    shown: Rows  # the slice that stands for it: the one with the largest lesion, or else the middle one
    is_scan: Mask
    has_mask: Mask
    labels: Rows  # indices into `classes`

    classes: list[str]
    framing: Framing
    about: About
    digest: str  # of the pixels, masks and labels, before corrections
    folder: Path
    corrections: Corrections

    @classmethod
    def load(cls, folder: Path, corrections: Corrections = NO_CORRECTIONS) -> "Store":
        index, labels = _Index.load(folder / "store.json"), np.load(folder / "labels.npy")
        rows = np.arange(len(labels))
        scans: dict[str, Any] = {
            "areas": rows[:0],
            "starts": np.arange(len(rows) + 1),
            "shown": rows,
            "is_scan": rows < 0,
        }
        if (folder / SCANS).exists():
            with np.load(folder / SCANS) as arrays:
                scans = dict(arrays)
        # A case that is relabelled as healthy loses its mask, in this process's memory alone.
        mask_bits, has_mask = np.load(folder / "masks.npy", mmap_mode="c"), np.load(folder / "has_mask.npy")
        for row in corrections.made_healthy:
            own = slice(*scans["starts"][row : row + 2])
            mask_bits[own] = scans["areas"][own] = has_mask[row] = 0
        return cls(
            images=np.load(folder / "images.npy", mmap_mode="r"),
            mask_bits=mask_bits,
            boxes=np.load(folder / "boxes.npy"),
            **scans,
            has_mask=has_mask,
            labels=corrections.relabelled(labels),
            classes=index.classes,
            framing=index.framing,
            about=index.about,
            digest=index.digest,
            folder=folder,
            corrections=corrections,
        )

    def by_row(self, values: NDArray[Any], rows: Rows) -> list[NDArray[Any]]:
        """Cut values for `slices(rows)` into those of each row."""
        return np.split(values, np.diff(self.starts)[rows].cumsum()[:-1])

    def slices(self, rows: Rows) -> Rows:
        """All slices of these rows, in order."""
        return np.concatenate(
            [rows[:0], *(np.arange(self.starts[row], self.starts[row + 1]) for row in rows)]
        )

    def squares(self, rows: Rows | int) -> Pixels:
        """The slice that is shown for each row."""
        return self.images[self.shown[rows]]

    def masks(self, rows: Rows | int) -> Mask:
        """The tumour masks of `squares(rows)`, empty where `has_mask` is false."""
        return np.unpackbits(self.mask_bits[self.shown[rows]], axis=-1, count=self.framing.size).view(bool)

    def showing(self, rows: Rows, slices: Rows) -> "Store":
        """The same store, with other slices standing for these rows."""
        shown = self.shown.copy()
        shown[rows] = slices
        return replace(self, shown=shown)


def write_store(
    folder: Path,
    rows: Iterable[Square | list[Square]],
    labels: list[str],
    classes: list[str],
    framing: Framing,
    about: About,
) -> None:
    """Stream each picture's square, or scan's list of them, to disk. Plain writes keep memory flat."""
    size, counts, is_scan, boxes, areas = framing.size, [], [], [], []
    digest = hashlib.sha256(repr(labels).encode())
    remove(folder)
    with atomic(folder) as scratch:
        scratch.mkdir()
        with (scratch / "images.npy").open("wb") as images, (scratch / "masks.npy").open("wb") as masks:
            _write_headers(images, masks, 0, size)
            for row in rows:
                squares = row if isinstance(row, list) else [row]
                counts.append(len(squares))
                is_scan.append(isinstance(row, list))
                for image, mask, box in squares:
                    bits = np.packbits(np.zeros((size, size), bool) if mask is None else mask, axis=-1)
                    for file, content in ((images, image.tobytes()), (masks, bits.tobytes())):
                        file.write(content)
                        digest.update(content)
                    areas.append(0 if mask is None else np.count_nonzero(mask))
                    boxes.append(box)
            _write_headers(images, masks, len(areas), size)

        starts = np.cumsum([0, *counts])
        by_row = np.split(np.array(areas), starts[1:-1])
        if any(is_scan):
            shown = starts[:-1] + [own.argmax() if own.any() else len(own) // 2 for own in by_row]
            np.savez(scratch / SCANS, areas=np.array(areas), starts=starts, shown=shown, is_scan=is_scan)
            digest.update(repr(counts).encode())
        np.save(scratch / "boxes.npy", np.array(boxes, np.float32))
        np.save(scratch / "has_mask.npy", np.array([own.any() for own in by_row]))
        np.save(scratch / "labels.npy", np.array([classes.index(label) for label in labels], np.int64))
        index = _Index(classes=classes, framing=framing, about=about, digest=digest.hexdigest())
        index.save(scratch / "store.json")


def _write_headers(images: IO[bytes], masks: IO[bytes], count: int, size: int) -> None:
    """NumPy pads a header so that the first axis can grow, and so it can be written again at the end."""
    for file, width in ((images, size), (masks, -(-size // 8))):
        file.seek(0)
        header = {"descr": "|u1", "fortran_order": False, "shape": (count, size, width)}
        np.lib.format.write_array_header_1_0(file, header)
