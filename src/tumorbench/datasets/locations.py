"""Where a study's images really lie, and which of them a path in another table means."""

import os
import posixpath
import unicodedata
from collections import defaultdict
from functools import cached_property
from pathlib import Path

from tumorbench.datasets.dataset import Dataset
from tumorbench.datasets.listing import shared_folder
from tumorbench.datasets.scans import Scan
from tumorbench.errors import UserError
from tumorbench.paths import WORKSPACE
from tumorbench.records import Record


class Locations(Record):
    format: int = 1
    root: str  # relative to the study, if it lies there. Empty for a downloaded zip
    in_zip: bool
    paths: list[str]  # as the folder, zip or manifest has them
    masks: list[str]  # empty where there is none, or one for each slice of a scan

    @classmethod
    def of(cls, dataset: Dataset, is_download: bool) -> "Locations":
        table, in_zip = dataset.table, not isinstance(dataset.root, Path)
        root = Path(str(dataset.root))
        if root.is_relative_to(WORKSPACE):
            root = root.relative_to(WORKSPACE)
        by_slice = [
            path for path, scan in dataset.scans.items() if isinstance(scan, Scan) and len(scan.masks) > 1
        ]
        return cls(
            root="" if in_zip and is_download else root.as_posix(),
            in_zip=in_zip,
            paths=list(table["path"]),
            masks=list(table["mask"].where(~table["path"].isin(by_slice), "")),
        )

    def real(self, names: list[str], study: Path = WORKSPACE) -> list[str]:
        root = (study / self.root).resolve() if self.root else ""
        return [name and Path(os.path.normpath(Path(root, name))).as_posix() for name in names]


class Finder:
    """Tables are made on other machines, so a path may lack our first folders, or have others before ours."""

    def __init__(self, locations: Locations) -> None:
        self.real = [_normal(path) for path in locations.real(locations.paths)]
        shared = shared_folder(self.real)
        self.below_shared = {path.removeprefix(shared): row for row, path in enumerate(self.real)}

    @cached_property
    def _by_ending(self) -> dict[str, list[int]]:
        rows = defaultdict(list)
        for row, path in enumerate(self.real):
            for ending in _endings(path):
                rows[ending].append(row)
        return rows

    def row(self, path: str) -> int:
        name = _normal(path)
        rows = [self.below_shared[name]] if name in self.below_shared else self._by_ending.get(name, [])
        if len(rows) > 1:
            raise UserError(f"{path} could be any of {len(rows):,} images. Give its folders too")
        rows = rows or [self.below_shared[end] for end in _endings(name) if end in self.below_shared]
        if not rows:
            raise UserError(f"{path} is no image of this study")
        return rows[0]


def _normal(path: str) -> str:
    return unicodedata.normalize("NFC", posixpath.normpath(path))  # macOS writes accents apart


def _endings(path: str) -> list[str]:
    """The longest first."""
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]
