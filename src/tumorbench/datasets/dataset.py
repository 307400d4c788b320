"""A dataset: a table of pictures and whole scans, and the folder or archive that holds them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

import pandas as pd
from tqdm import tqdm

from tumorbench.arrays import Mask, Pixels
from tumorbench.datasets.about import About
from tumorbench.datasets.identity import Identities, id_key
from tumorbench.datasets.scans import PackedScan, Scan, Slices
from tumorbench.errors import UserError, refuse
from tumorbench.formats.images import File, read_header, read_image, read_mask
from tumorbench.threads import read_ahead

T = TypeVar("T")

COLUMNS = ["path", "label", "patient", "mask", "split"]
# Further columns, where a manifest has them. With the last two, `tumorbench split` pins a split.
FOLD, GROUP, VALIDATES = OPTIONAL_COLUMNS = "fold", "pinned group", "pinned validation"


@dataclass(frozen=True)
class Dataset:
    """`table` has COLUMNS, all text, with "" for unknown; `split` is train, val, test or "".

    A row is an image: one picture, or one whole scan, whose label says nothing about any one slice.
    """

    root: File
    table: pd.DataFrame
    identities: Identities = field(default_factory=Identities)
    method: str = "the publisher's own layout"  # what the table was read from
    left_out: dict[str, list[str]] = field(default_factory=dict)  # the reason -> the files
    other_columns: pd.DataFrame = field(default_factory=pd.DataFrame)  # of the manifest, by their headings
    scans: Mapping[str, Scan | PackedScan] = field(default_factory=dict)  # by `path`
    about: About | None = None  # where its files alone show which public dataset it is

    def __len__(self) -> int:
        return len(self.table)

    @property
    def classes(self) -> list[str]:
        return sorted(set(self.table["label"]))

    @property
    def is_scan(self) -> Mask:
        return self.table["path"].isin(list(self.scans)).to_numpy()

    def id_keys(self) -> dict[str, set[str]]:
        """For each patient, all of that person's ids, in the form in which ids are compared."""
        patients = sorted(set(self.table["patient"]) - {""})
        return {name: set(map(id_key, [name, *self.identities.aliases.get(name, [])])) for name in patients}

    def file(self, row: int) -> File:
        return self.root / self.table["path"].iat[row]

    def image(self, row: int) -> Pixels:
        """Of a row that is a picture."""
        return read_image(self.file(row))

    def mask(self, row: int) -> Mask | None:
        name = self.table["mask"].iat[row]
        return read_mask(self.root / name) if name else None

    def decode(self, work: Callable[[int, Slices], T], title: str) -> Iterator[T]:
        """Yield `work(row, slices)` for every row in order, decoding in parallel.

        Results stop at the first faulty row, but reading goes on, so that one error names every broken
        file and every mask of another shape.
        """
        paths, masks = list(self.table["path"]), list(self.table["mask"])
        faults: list[str] = []

        def attempt(row: int) -> tuple[list[T], list[str]]:
            found: list[str] = []
            if scan := self.scans.get(paths[row]):
                slices = _noting(found, scan.read, self.root)
            else:
                slices = _read_pair(self.root, paths[row], masks[row], found)
            return [] if slices is None or found or faults else [work(row, slices)], found

        done = read_ahead(attempt, range(len(self)), each=1 if self.scans else 4)
        for results, found in tqdm(done, title, len(self), unit="image", disable=None):
            faults += found
            if not faults:
                yield from results
        refuse("These files cannot be used. Replace or remove them", faults)


def _noting(faults: list[str], read: Callable[[File], T], file: File) -> T | None:
    try:
        return read(file)
    except UserError as error:
        faults.append(str(error))
        return None


def _read_pair(root: File, path: str, mask_path: str, faults: list[str]) -> Slices | None:
    """A picture and its mask. Whatever is wrong with either joins `faults`."""
    image = _noting(faults, read_image, root / path)
    mask = _noting(faults, read_mask, root / mask_path) if mask_path else None
    if image is None:
        return None
    if mask is not None and mask.shape != image.shape and mask.shape != read_header(root / path).shape:
        faults.append(
            f"{root / mask_path}: this mask is {mask.shape[1]} x {mask.shape[0]}, "
            f"but its image {path} is {image.shape[1]} x {image.shape[0]}"
        )
    return Slices(image[None], None if mask is None else mask[None])
