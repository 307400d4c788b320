"""Transfer tumour masks to the copies that lack them, and store them."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tumorbench.arrays import Mask
from tumorbench.audit.align import Transform, warp
from tumorbench.audit.thumbnails import resize
from tumorbench.files import atomic

SIDE = 256
FILE = "masks.npy"
RECORD = np.dtype([("row", "<i8"), ("bits", "u1", (SIDE * SIDE // 8,))])


def transfer(mask: Mask, transform: Transform) -> Mask:
    """The mask as it lies on a copy, over its whole frame. `transform` goes from the copy to the mask."""
    return warp(resize(mask, SIDE), transform, SIDE) >= 0.5


class Masks(Mapping[int, Mask]):
    """Dataset row -> mask, SIDE pixels square whatever the image's shape. Each is unpacked when asked for."""

    def __init__(self, records: NDArray[np.void]) -> None:
        self._records = records
        self._places = {int(row): place for place, row in enumerate(records["row"])}

    @classmethod
    def pack(cls, masks: Iterator[tuple[int, Mask]]) -> "Masks":
        return cls(np.fromiter(((row, np.packbits(mask)) for row, mask in masks), RECORD))

    def __getitem__(self, row: int) -> Mask:
        return np.unpackbits(self._records["bits"][self._places[row]]).reshape(SIDE, SIDE).astype(bool)

    def __iter__(self) -> Iterator[int]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)

    def save(self, folder: Path) -> None:
        with atomic(folder / FILE) as scratch:
            np.save(scratch, self._records)


def load_masks(folder: Path) -> Masks:
    """The masks that an audit saved in `folder`."""
    return Masks(np.load(folder / FILE, mmap_mode="r"))
