"""The pictures and scans that a list of paths holds."""

import posixpath
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from tumorbench.datasets.finding import among_files, find_images, holds_images
from tumorbench.datasets.gathering import Item
from tumorbench.datasets.identity import believed_key
from tumorbench.datasets.series import matching, names_of
from tumorbench.errors import UserError, warn
from tumorbench.formats.images import File
from tumorbench.predict.prediction import Prediction


class Found(NamedTuple):
    root: File
    item: Item

    @property
    def name(self) -> str:
        return str(self.root / self.item.place)


def is_scan(found: Found | Prediction) -> bool:
    return isinstance(found, Found) and found.item.stack is not None


def find(paths: Iterable[Path], series: Sequence[str]) -> Iterator[Found | Prediction]:
    """A bad path gives an error in its place. Files that follow one another may be one series."""
    for are_collections, alike in groupby(paths, holds_images):
        if not are_collections:
            yield from _chosen(*among_files(list(alike)), series)
            continue
        for path in alike:
            try:
                yield from _chosen(*find_images(path), series)
            except UserError as error:
                yield Prediction.failed(path, error)


def _chosen(root: File, items: list[Item], series: Sequence[str]) -> Iterator[Found | Prediction]:
    """Every series is answered unless `series` picks some. Of a file's volumes, one must be picked."""
    if series:
        patients = defaultdict(list)
        for item in filter(lambda item: item.stack, items):
            patients[_patient(item)].append(item)
        wanted, others = set(), []
        for scans in patients.values():
            chosen = [scans[place] for place in matching(scans, series).places]
            wanted |= set(map(id, chosen))
            others += [scan.place for scan in scans if scan.file not in {one.file for one in chosen}]
            if not chosen:
                name, choices = root / scans[0].place, ", ".join(names_of(scans))
                yield Prediction.failed(name, f"{name}: --series fits none of this patient's: {choices}")
        warn("Left out, as another series", list(dict.fromkeys(others)))
        items = [item for item in items if not item.stack or id(item) in wanted]
    for _, same_files in groupby(items, lambda item: item.file):
        first, *more = same_files
        found = Found(root, first)
        choice = f"it holds {len(more) + 1} volumes. Pick one, from --series 0 to --series {len(more)}"
        yield Prediction.failed(found.name, f"{found.name}: {choice}") if more else found


def _patient(item: Item) -> Hashable:
    folder = posixpath.dirname(item.place) or (item.place if len(item.files) > 1 else "")
    return believed_key(item.header.patient) or item.header.examination or (folder, item.id_in_name)
