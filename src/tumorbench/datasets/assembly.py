"""From a table of files to a dataset: join slices into scans, find the patients, and pick a series."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from tumorbench.datasets.contents import LeftOut, note_left_out
from tumorbench.datasets.dataset import COLUMNS, FOLD, OPTIONAL_COLUMNS, Dataset
from tumorbench.datasets.gathering import REPEATED, Item, Told, gather
from tumorbench.datasets.identity import VIEWS, join_ids
from tumorbench.datasets.scans import Scan
from tumorbench.datasets.series import choose
from tumorbench.errors import refuse, warn
from tumorbench.formats.header import Header
from tumorbench.formats.images import File
from tumorbench.spelling import words_of


@dataclass(frozen=True)
class Files:
    root: File
    table: pd.DataFrame  # a row for each file. Those that one line of a manifest names have one index
    headers: dict[str, Header]
    ids: dict[str, list[str]]  # for each source of ids, each row's
    method: str
    left_out: LeftOut
    listed: set[str] | None = None  # those that a manifest names one by one. None without a manifest


def assemble(files: Files, series: Sequence[str]) -> Dataset:
    left_out, told = files.left_out, _told(files)
    headers = {name: files.headers[name] for name in files.table["path"]}
    items = gather(headers, told, left_out.setdefault(REPEATED, []))
    row_of = {name: row for row, name in enumerate(files.table["path"])}
    rows = [row_of[item.file] for item in items]
    table = files.table.iloc[rows]

    ids = {source: [texts[row] for row in rows] for source, texts in files.ids.items()}
    ids["DICOM headers"] = [item.header.patient for item in items]
    evidence = list(table["label"]), [item.header.examination for item in items]
    patients, _ = join_ids(ids, *evidence)
    ids["the volumes' names"] = [
        "" if known else item.id_in_name for known, item in zip(patients, items, strict=True)
    ]
    patients, identities = join_ids(ids, *evidence)
    table = table.assign(patient=patients)

    mask_of = dict(zip(files.table["path"], files.table["mask"], strict=True))
    kept = _wanted(items, table, files, mask_of, series)
    items, table = [items[place] for place in kept], table.iloc[kept].reset_index(drop=True)
    sharing = Counter(item.place for item in items)
    table["path"] = [item.place if sharing[item.place] == 1 else item.file for item in items]
    scans = _scans(items, list(table["path"]), mask_of, files.listed or set())
    table["mask"] = [next(filter(None, map(mask_of.get, item.files)), "") for item in items]
    counted = {source: sum(bool(ids[source][place]) for place in kept) for source in identities.sources}
    sources = {source: min(count, counted[source]) for source, count in identities.sources.items()}

    counts = table.groupby(["split", "label"]).size().unstack(fill_value=0).stack()
    gaps = [f"{label} in {split}" for split, label in counts.index[counts == 0]]
    warn(f"Classes without images in one split of {files.root}", gaps)
    note_left_out(left_out)
    own = table[[column for column in table if column in (*COLUMNS, *OPTIONAL_COLUMNS)]]
    others = table.drop(columns=own.columns)
    return Dataset(
        files.root, own, replace(identities, sources=sources), files.method, left_out, others, scans
    )


def _told(files: Files) -> Told:
    table, listed = files.table, files.listed or set()
    names = list(table["path"])
    named = set() if files.listed is None else set(names) - listed
    stated = zip(table["patient"], table["split"], table.get(FOLD, table["split"]), strict=True)
    has_own_mask = (table["mask"] != "") & ~table["mask"].duplicated(keep=False)
    return Told(
        labels=dict(zip(names, table["label"], strict=True)),
        owners={
            name: line if name in named else cells
            for name, line, cells in zip(names, table.index, stated, strict=True)
        },
        listed=listed,
        outlined=set(table["path"][has_own_mask]),
        named=named,
        of_a_patient=set(table["path"][table["patient"] != ""]),
    )


def _wanted(
    items: list[Item], table: pd.DataFrame, files: Files, mask_of: dict[str, str], series: Sequence[str]
) -> list[int]:
    """The places of the items to keep. Of a patient with a scan: the chosen series, and listed pictures."""
    members = defaultdict(list)
    for place, (item, line, patient, label) in enumerate(
        zip(items, table.index, table["patient"], table["label"], strict=True)
    ):
        own_line = None if files.listed is None else line
        # Series that a manifest gives a line each are all wanted, unless `series` says otherwise.
        if own_line is not None and not (series and patient):
            members["line", own_line].append(place)
        else:
            members[label, patient or item.header.examination or item.file].append(place)
    scans = [found for places in members.values() if (found := [at for at in places if items[at].stack])]
    chosen = choose([[items[place] for place in places] for places in scans], series)
    other = {
        place
        for places, own in zip(scans, chosen, strict=True)
        for at, place in enumerate(places)
        if at not in own
    }
    beside = {
        place
        for places in members.values()
        if any(items[place].stack for place in places)
        for place in places
        if not (items[place].stack or items[place].header.broken or items[place].file in (files.listed or ()))
    }
    kept = [place for place in range(len(items)) if place not in other and place not in beside]

    def files_of(places: Iterable[int]) -> set[str]:
        return {
            one for place in places for name in items[place].files for one in (name, mask_of[name]) if one
        }

    in_use = files_of(kept)
    for reason, places in (("another series", other), ("a single picture beside a scan", beside)):
        files.left_out[reason] = sorted(files_of(places) - in_use)
    return kept


def _scans(items: list[Item], paths: list[str], mask_of: dict[str, str], listed: set[str]) -> dict[str, Scan]:
    scans, partly, found = {}, [], Counter[str]()
    for item, path in zip(items, paths, strict=True):
        if item.stack:
            masks = tuple(dict.fromkeys(mask_of[name] for name in item.files))
            if len(masks) > 1 and (len(masks) < len(item.files) or "" in masks):
                partly.append(path)
            views = " ".join(filter(VIEWS.fullmatch, words_of(item.place)))
            scans[path] = Scan(item.stack, masks if any(masks) else (), item.header.description or views)
            found[masks[0]] += item.file not in listed
    refuse(
        "Only some slices of these scans have a mask, so it is not known whether the others are clear. Give "
        "each clear slice an empty mask, or the scan a mask volume, or list the slices in a manifest",
        partly,
    )
    refuse(
        "These masks would belong to several scans. Name each after its own scan",
        [mask for mask, count in found.items() if mask and count > 1],
    )
    return scans
