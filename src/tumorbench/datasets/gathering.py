"""Which files are one scan, and which are pictures that stand alone. docs/scans.md gives the rules."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, field

import numpy as np

from tumorbench.formats.header import Header
from tumorbench.formats.stacks import Stack, arrange

REPEATED = "a repeated file"
WHOLE_SERIES = 16  # a manifest that lists fewer files of a series has picked them, and labels each


@dataclass(frozen=True)
class Item:
    """A picture, or a whole scan."""

    file: str  # the first, if it has several
    header: Header
    stack: Stack | None = None

    @property
    def files(self) -> list[str]:
        return self.stack.files if self.stack else [self.file]

    @property
    def place(self) -> str:
        """Its file, or the folder of its files."""
        return self.file if len(self.files) == 1 else posixpath.dirname(self.file) or "."


@dataclass(frozen=True)
class Told:
    """What the folders or a manifest say about the files."""

    labels: Mapping[str, str] = field(default_factory=dict)
    owners: Mapping[str, Hashable] = field(default_factory=dict)  # files of different owners are never joined
    listed: Collection[str] = ()  # a manifest names the file itself
    outlined: Collection[str] = ()  # and gives it a mask of its own
    named: Collection[str] = ()  # a manifest names only its folder, or its patient


def gather(headers: Mapping[str, Header], told: Told, repeats: list[str]) -> list[Item]:
    """In the order of `headers`. A file that is there twice joins `repeats`."""
    sharing = Counter((posixpath.dirname(name), header.series) for name, header in headers.items())
    by_slice = _labelled_slice_by_slice(headers, told.labels)
    groups = defaultdict(list)
    for name, header in headers.items():
        folder = posixpath.dirname(name)
        # Some anonymisers give every file a series of its own.
        uid = header.series if sharing[folder, header.series] > 1 else ""
        alone = header.frames > 1 or header.broken or header.not_a_scan or _series(header) in by_slice
        alike = header.patient, header.description, header.shape if header.order else None, _facing(header)
        groups[name if alone else (folder, uid, alike, told.labels.get(name), told.owners.get(name))].append(
            name
        )

    items = []
    for names in groups.values():
        own = {name: headers[name] for name in names}
        if _is_scan(own, told):
            distinct = _without_repeats(own)
            repeats += own.keys() - distinct
            items += [Item(names[0], own[names[0]], stack) for stack in arrange(distinct)]
        else:
            items += [Item(name, header) for name, header in own.items()]
    order = {name: place for place, name in enumerate(headers)}
    return sorted(items, key=lambda item: order[item.file])


def _is_scan(headers: dict[str, Header], told: Told) -> bool:
    name, first = next(iter(headers.items()))
    if len(headers) == 1:
        return first.frames > 1
    if name in told.listed and (len(headers) < WHOLE_SERIES or any(one in told.outlined for one in headers)):
        return False
    shares_uid = first.series and all(header.series == first.series for header in headers.values())
    return bool(shares_uid) or name in told.named or _is_regular(headers)


def _is_regular(headers: dict[str, Header]) -> bool:
    """Whether three or more slices lie at even steps along a line, as no chance collection does."""
    origins = [header.placement.origins[0] for header in headers.values() if header.placement]
    if len(origins) < 3:
        return False
    places = np.unique(np.round(origins, 2), axis=0)
    steps = np.diff(places[places[:, np.ptp(places, axis=0).argmax()].argsort()], axis=0)
    return len(steps) > 1 and bool(np.ptp(steps, axis=0).max() < 0.1 * np.abs(steps).max())


def _series(header: Header) -> Hashable:
    return header.patient, header.examination, header.series


def _spot(header: Header) -> Hashable:
    return header.placement.origins.tobytes() if header.placement else header.order


def _facing(header: Header) -> Hashable:
    """The directions of its rows and columns, to the nearest axis."""
    return header.placement and tuple(np.abs(header.placement.axes).argmax(0).tolist())


def _labelled_slice_by_slice(headers: Mapping[str, Header], labels: Mapping[str, str]) -> set[Hashable]:
    """The series whose slices differ in class. A UID that different scans share has a position twice."""
    members = defaultdict(list)
    for name, header in headers.items():
        if header.series:
            members[_series(header)].append(name)
    return {
        series
        for series, names in members.items()
        if len({labels.get(name) for name in names}) > 1
        and len({_spot(headers[name]) for name in names}) == len(names)
    }


def _without_repeats(headers: dict[str, Header]) -> dict[str, Header]:
    first: dict[Hashable, str] = {}
    for name, header in headers.items():
        is_known = header.instance and header.placement
        first.setdefault((header.instance, _spot(header), header.order) if is_known else name, name)
    return {name: headers[name] for name in first.values()}
