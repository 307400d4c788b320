"""A dataset: a table of images, and the folder or archive that holds them."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

import pandas as pd

from tumorbench.data.images import File, Mask, Pixels, read_image, read_mask

T = TypeVar("T")
COLUMNS = ["path", "label", "patient", "mask", "split"]


@dataclass(frozen=True)
class Dataset:
    """`table` has COLUMNS, all text, with "" for unknown; `split` is train, val, test or ""."""

    root: File
    table: pd.DataFrame

    def __len__(self) -> int:
        return len(self.table)

    @property
    def classes(self) -> list[str]:
        return sorted(set(self.table["label"]))

    def file(self, row: int) -> File:
        return self.root / self.table["path"].iat[row]

    def image(self, row: int) -> Pixels:
        return read_image(self.file(row))

    def mask(self, row: int) -> Mask | None:
        name = self.table["mask"].iat[row]
        return read_mask(self.root / name) if name else None

    def decode(self, work: Callable[[int, Pixels, Mask | None], T], title: str) -> Iterator[T]:
        """Yield `work(row, image, mask)` for every row in order, decoding in parallel."""
        with ThreadPoolExecutor(2) as pool:
            yield from pool.map(lambda row: work(row, self.image(row), self.mask(row)), range(len(self)))
