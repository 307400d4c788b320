"""Which files are one scan, and which are pictures that stand alone. docs/scans.md gives the rules."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile

import numpy as np

from tumorbench.datasets.identity import VIEWS, believed_key
from tumorbench.datasets.listing import shared_folder
from tumorbench.datasets.mask_files import telling_words
from tumorbench.formats.header import Header
from tumorbench.formats.stacks import Stack, arrange

REPEATED = "a repeated file"
FEWEST_NUMBERED = 8  # files that have only their instance numbers to show that they are a series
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

    @cached_property
    def place(self) -> str:
        """Its file, or the folder of its files."""
        return self.file if len(self.files) == 1 else shared_folder(self.files).removesuffix("/") or "."

    @property
    def id_in_name(self) -> str:
        """A volume is one patient's, so its name holds an id: P7_t1 and P7_flair are one person."""
        if not self.stack or len(self.files) > 1:
            return ""
        words = telling_words(posixpath.basename(self.file))
        before_view = list(takewhile(lambda word: not VIEWS.fullmatch(word.casefold()), words))
        own = before_view or [word for word in words if not VIEWS.fullmatch(word.casefold())]
        numbered = [end for end, word in enumerate(own, 1) if re.search(r"\d", word)]
        return "_".join(own[: max(numbered, default=len(own) if len(own) < len(words) else 0)])


@dataclass(frozen=True)
class Told:
    """What the folders or a manifest say about the files."""

    labels: Mapping[str, str] = field(default_factory=dict)
    owners: Mapping[str, Hashable] = field(default_factory=dict)  # files of different owners are never joined
    listed: Collection[str] = ()  # a manifest names the file itself
    outlined: Collection[str] = ()  # and gives it a mask of its own
    named: Collection[str] = ()  # a manifest names only its folder, or its patient
    of_a_patient: Collection[str] = ()  # they say whose it is


def gather(headers: Mapping[str, Header], told: Told, repeats: list[str]) -> list[Item]:
    """In the order of `headers`. A file that is there twice joins `repeats`."""
    series = defaultdict(list)
    for name, header in headers.items():
        series[_series(header)].append(name)
    groups = defaultdict(list)
    for names in series.values():
        uid = headers[names[0]].series if len(names) > 1 else ""  # some anonymisers give each file its own
        # A UID that different scans share has a position twice.
        is_one = bool(uid) and len({_spot(headers[name]) for name in names}) == len(names)
        by_slice = is_one and len({told.labels.get(name) for name in names}) > 1
        spans_folders = is_one and _along_a_line([headers[name] for name in names])
        for name in names:
            header, folder = headers[name], "" if spans_folders else posixpath.dirname(name)
            alone = header.frames > 1 or header.broken or header.not_a_scan or by_slice
            alike = header.patient, header.description, header.order and header.shape, _facing(header)
            stated = told.labels.get(name), told.owners.get(name)
            groups[name if alone else (folder, uid, alike, stated)].append(name)

    items, order = [], {name: place for place, name in enumerate(headers)}
    for names in groups.values():
        own = {name: headers[name] for name in sorted(names, key=order.__getitem__)}
        if _is_scan(own, told):
            stacks, first = arrange(_without_repeats(own)), next(iter(own))
            repeats += sorted(own.keys() - {name for stack in stacks for name in stack.files})
            items += [Item(first, own[first], stack) for stack in stacks]
        else:
            items += [Item(name, header) for name, header in own.items()]
    return sorted(items, key=lambda item: order[item.file])


def _is_scan(headers: dict[str, Header], told: Told) -> bool:
    name, first = next(iter(headers.items()))
    if len(headers) == 1:
        return first.frames > 1
    if name in told.listed and (len(headers) < WHOLE_SERIES or any(one in told.outlined for one in headers)):
        return False
    own = list(headers.values())
    shares_uid = first.series and all(header.series == first.series for header in own)
    is_one_persons = name in told.of_a_patient or believed_key(first.patient) or first.examination
    return bool(
        shares_uid or name in told.named or _along_a_line(own) or (is_one_persons and _is_numbered(own))
    )


def _along_a_line(headers: list[Header]) -> bool:
    """Whether three or more slices lie straight behind one another, as no chance collection does."""
    placements = [header.placement for header in headers if header.placement]
    if len(placements) < len(headers):
        return False
    origins = np.unique([placement.origins[0].round(2) for placement in placements], axis=0)
    sideways = origins @ (placements[0].axes / np.linalg.norm(placements[0].axes, axis=0))
    return len(origins) >= 3 and bool(np.ptp(sideways, axis=0).max() < 1)  # in millimetres


def _is_numbered(headers: list[Header]) -> bool:
    """Whether the instance numbers are those of a series, with few missing."""
    numbers = {header.order[-1] for header in headers if header.order}
    if not FEWEST_NUMBERED <= len(numbers) == len(headers):
        return False
    return max(numbers) - min(numbers) < 1.25 * len(numbers)


def _series(header: Header) -> Hashable:
    return header.patient, header.examination, header.series


def _spot(header: Header) -> Hashable:
    return header.placement.origins.tobytes() if header.placement else header.order


def _facing(header: Header) -> Hashable:
    """The directions of its rows and columns, to the nearest axis."""
    return header.placement and tuple(np.abs(header.placement.axes).argmax(0).tolist())


def _without_repeats(headers: dict[str, Header]) -> dict[str, Header]:
    first: dict[Hashable, str] = {}
    for name, header in headers.items():
        is_known = header.instance and header.placement
        first.setdefault((header.instance, _spot(header), header.order) if is_known else name, name)
    return {name: headers[name] for name in first.values()}
