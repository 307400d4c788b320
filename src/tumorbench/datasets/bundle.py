"""Pack a dataset into one zip, whose bytes depend on nothing but its content."""

import io
import json
import zipfile
from pathlib import Path, PurePosixPath, PureWindowsPath

import pandas as pd
from tqdm import tqdm

from tumorbench.datasets.dataset import COLUMNS, Dataset
from tumorbench.datasets.identity import Identities
from tumorbench.datasets.listing import READ_ERRORS
from tumorbench.datasets.manifest import MANIFEST
from tumorbench.errors import refuse
from tumorbench.files import atomic

ALIASES = "aliases.json"


def write_bundle(dataset: Dataset, target: Path) -> None:
    """Write the manifest and every file that it lists, uncompressed, for `open_bundle` to read in place."""
    table = dataset.table[COLUMNS].copy()
    names = _names_in_bundle([name for name in dict.fromkeys([*table["path"], *table["mask"]]) if name])
    for column in ("path", "mask"):
        table[column] = [names.get(name, "") for name in table[column]]

    unreadable = []
    with atomic(target) as scratch, zipfile.ZipFile(scratch, "w") as bundle:
        bundle.writestr(_entry(MANIFEST), table.to_csv(index=False, lineterminator="\n"))
        if aliases := dataset.identities.aliases:
            bundle.writestr(_entry(ALIASES), json.dumps(aliases))
        for name, packed in tqdm(names.items(), "Packing", unit="file", disable=None):
            try:
                content = (dataset.root / name).read_bytes()
            except READ_ERRORS as error:
                unreadable.append(f"{dataset.root / name}: {error}")
            else:
                bundle.writestr(_entry(packed), content)
        refuse("These files cannot be read. Replace or remove them", unreadable)


def open_bundle(file: Path) -> Dataset:
    """Everything about the table was settled when it was written."""
    root = zipfile.Path(file)
    table = pd.read_csv(io.BytesIO((root / MANIFEST).read_bytes()), dtype=str, keep_default_na=False)
    aliases = json.loads((root / ALIASES).read_bytes()) if (root / ALIASES).exists() else {}
    return Dataset(root, table, Identities(aliases))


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
    return not escapes and "\\" not in name and name == name.strip() and name not in (MANIFEST, ALIASES)


def _entry(name: str) -> zipfile.ZipInfo:
    entry = zipfile.ZipInfo(name)  # dated 1980
    entry.create_system = 3  # Unix, whatever this machine is
    entry.external_attr = 0o100644 << 16
    return entry
