"""Pack a dataset into one zip, whose bytes depend on nothing but its content."""

import io
import json
import zipfile
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

import pandas as pd
from tqdm import tqdm

from tumorbench.datasets.dataset import COLUMNS, OPTIONAL_COLUMNS, Dataset
from tumorbench.datasets.identity import Identities
from tumorbench.datasets.listing import READ_ERRORS
from tumorbench.datasets.manifest import MANIFEST
from tumorbench.datasets.scans import PackedScan
from tumorbench.errors import refuse
from tumorbench.files import atomic

ALIASES = "aliases.json"
SCANS = "scans.json"


def write_bundle(dataset: Dataset, target: Path) -> None:
    """Write the manifest, each picture's files and each scan's slices, for `open_bundle` to read in place."""
    table, is_scan = dataset.table.filter([*COLUMNS, *OPTIONAL_COLUMNS]), dataset.is_scan
    names = _names_in_bundle([name for name in dict.fromkeys([*table["path"], *table["mask"]]) if name])
    copied = [name for name in dict.fromkeys([*table["path"][~is_scan], *table["mask"][~is_scan]]) if name]
    for column in ("path", "mask"):
        table[column] = [names.get(name, "") for name in table[column]]

    unreadable = []
    with atomic(target) as scratch, zipfile.ZipFile(scratch, "w") as bundle:
        bundle.writestr(_entry(MANIFEST), table.to_csv(index=False, lineterminator="\n"))
        if aliases := dataset.identities.aliases:
            bundle.writestr(_entry(ALIASES), json.dumps(aliases))
        for name in tqdm(copied, "Packing", unit="file", disable=None if copied else True):
            try:
                content = (dataset.root / name).read_bytes()
            except READ_ERRORS as error:
                unreadable.append(f"{dataset.root / name}: {error}")
            else:
                bundle.writestr(_entry(names[name]), content)
        refuse("These files cannot be read. Replace or remove them", unreadable)
        if dataset.scans:
            packed = {path: f".scans/{number}" for number, path in enumerate(table["path"][is_scan])}
            bundle.writestr(_entry(SCANS), json.dumps(packed))
            # Pictures are decoded too, since a slice with a broken header counts as one.
            for row, slices in enumerate(dataset.decode(lambda _, slices: slices, "Reading scans")):
                if is_scan[row]:
                    with bundle.open(_entry(packed[table["path"].iat[row]]), "w") as stream:
                        PackedScan.write(slices, stream)


def open_bundle(file: Path) -> Dataset:
    """Everything about the table was settled when it was written."""
    root = zipfile.Path(file)
    table = pd.read_csv(io.BytesIO((root / MANIFEST).read_bytes()), dtype=str, keep_default_na=False)

    def optional(name: str) -> dict[str, Any]:
        return json.loads((root / name).read_bytes()) if (root / name).exists() else {}

    scans = {path: PackedScan(file) for path, file in optional(SCANS).items()}
    return Dataset(root, table, Identities(optional(ALIASES)), scans=scans)


def content_keys(dataset: Dataset) -> list[tuple[int, int]]:
    """For each row of an open bundle, the checksum and size of its content, from the zip's index."""
    assert isinstance(dataset.root, zipfile.Path)
    packed = {path: scan.file for path, scan in dataset.scans.items() if isinstance(scan, PackedScan)}
    entries = [dataset.root.root.getinfo(packed.get(path, path)) for path in dataset.table["path"]]
    return [(entry.CRC, entry.file_size) for entry in entries]


def _names_in_bundle(names: list[str]) -> dict[str, str]:
    """Keep each path, except those that a zip cannot hold: these move to `outside/<number>/`."""
    outside = "outside"
    while any(name.startswith(f"{outside}/") for name in names):
        outside += "_"
    return {
        name: name if _fits(name) else f"{outside}/{number}/{PureWindowsPath(name).name.strip()}"
        for number, name in enumerate(names)
    }


def _fits(name: str) -> bool:
    escapes = PureWindowsPath(name).anchor or ".." in PurePosixPath(name).parts
    return (
        not escapes and "\\" not in name and name == name.strip() and name not in (MANIFEST, ALIASES, SCANS)
    )


def _entry(name: str) -> zipfile.ZipInfo:
    entry = zipfile.ZipInfo(name)  # dated 1980
    entry.create_system = 3  # Unix, whatever this machine is
    entry.external_attr = 0o100644 << 16
    return entry
