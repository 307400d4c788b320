"""Get a dataset by its name or its path."""

import pkgutil
import re
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from tumorbench.datasets.about import About
from tumorbench.datasets.contents import Contents, survey
from tumorbench.datasets.dataset import Dataset
from tumorbench.datasets.layout import from_contents, open_dataset
from tumorbench.datasets.levels import UnclearLayout
from tumorbench.datasets.listing import open_root
from tumorbench.datasets.manifest import is_manifest
from tumorbench.errors import UserError, refuse
from tumorbench.files import remove
from tumorbench.sources import named
from tumorbench.sources.cache import cache_folder, cached
from tumorbench.sources.source import Source

NAMES = [module.name for module in pkgutil.iter_modules(named.__path__)]
DOWNLOADS = [name for name in NAMES if name != "own"]


def source_of(name: str) -> Source:
    if name not in NAMES:
        raise UserError(f"There is no dataset {name!r}. Choose from {', '.join(NAMES)}.")
    return import_module(f"{named.__name__}.{name}").SOURCE


def load(name: str, path: Path | None, layout: str = "auto", series: Sequence[str] = ()) -> Dataset:
    """A named dataset, from `path` if one is given, and else generated or downloaded."""
    source = source_of(name)
    if path is None:
        return _download(name)
    if source.about.synthetic:
        raise UserError(
            f"Phantoms are generated, so they take no source. Say what {path} holds: "
            "-S dataset=own, or the name of a public dataset."
        )
    dataset = _open(path, layout if source.about.private else "auto", series)
    if dataset.classes == [""]:
        raise _no_classes(path, dataset)
    refuse(
        f"{path} is not the {source.about.title}. Get that from {source.page}, "
        "or use these images as they are with -S dataset=own. The differences",
        source.differences(dataset),
    )
    return dataset


def locate(text: str, layout: str = "auto", series: Sequence[str] = ()) -> Dataset:
    """A dataset by its name, or a folder, zip or manifest by its path. `./kaggle` is always a path."""
    if text in DOWNLOADS:
        return load(text, None)
    path = Path(text).expanduser()
    if not text or not path.exists():
        raise UserError(
            f"{text!r} is neither a dataset ({', '.join(DOWNLOADS)}) nor an existing folder, zip or manifest."
        )
    return _open(path, layout, series)


def locate_second(text: str, layout: str, series: Sequence[str] = ()) -> Dataset | None:
    """A dataset beside the one that `layout` describes. That is followed only where its own is unclear."""
    if text == "none":
        return None
    try:
        return locate(text, series=series)
    except UnclearLayout:
        if layout == "auto":
            raise
        return locate(text, layout, series)


def recognise(dataset: Dataset) -> About:
    """The public dataset whose counts it has exactly, so that a local copy keeps its credit."""
    counted = (source for source in map(source_of, DOWNLOADS) if source.images)
    same = [source.about for source in counted if not source.differences(dataset)]
    return dataset.about or (same[0] if len(same) == 1 else source_of("own").about)


def _no_classes(path: Path, dataset: Dataset) -> UserError:
    manifest = (
        "List each image's path, label and patient in a table, and name that:\n"
        "  dvc exp run -S source=data/manifest.csv"
    )
    first = dataset.table["path"].iat[0]
    boxes = re.sub(r"(^|/)images/(.*)\.\w+$", r"\1labels/\2.txt", first)
    if boxes != first and (dataset.root / boxes).exists():
        return UserError(
            f"{path} has detection labels (YOLO boxes), and a study needs a class for each image. {manifest}"
        )
    message = f"Nothing in {path} gives a class: it was read from {dataset.method}. {manifest}"
    if "/" in first:
        message += "\nIf the top folders are classes after all:\n  dvc exp run -S layout=class"
    return UserError(message)


def download_notice(name: str) -> str | None:
    """What using a dataset by its name would download, if anything."""
    source = source_of(name)
    if source.size and not all((cache_folder() / archive).exists() for archive in source.archives):
        what = f"The {source.about.title} ({source.size}) will be downloaded into {cache_folder()}"
        return f"{what} (licence: {source.about.licence})"
    return None


def _open(path: Path, layout: str = "auto", series: Sequence[str] = ()) -> Dataset:
    if is_manifest(path):
        return open_dataset(path, layout, series)
    return _read(survey(open_root(path)), layout, series)


def _read(contents: Contents, layout: str = "auto", series: Sequence[str] = ()) -> Dataset:
    """A publisher's own layout if this is one, and else folders or a manifest."""
    for name in NAMES:
        if dataset := source_of(name).read(contents):
            return dataset
    return from_contents(contents, layout, series)


def _download(name: str) -> Dataset:
    source, archives = source_of(name), []
    if notice := download_notice(name):
        print(f"{notice}.", file=sys.stderr)
    try:
        archives = [cached(name, write) for name, write in source.archives.items()]
        if len(archives) == 1:
            dataset = _open(archives[0])
        else:
            dataset = _read(Contents(cache_folder(), others=list(source.archives)))
        refuse("it differs from the pinned version", source.differences(dataset))
    except UserError as error:
        for archive in archives:  # or else every later run would fail on the same file
            remove(archive)
        raise UserError(
            f"The {source.about.title} could not be downloaded: {error}\n"
            f"Try again, or download it by hand from {source.page} into data/, and name that copy.\n"
            "  If it is the dataset:      -S source=data/<name>\n"
            "  If it is the external set: -S external=data/<name>\n"
            "  If it is the reference:    -S reference=data/<name>, or -S reference=none to go on without "
            "its patient ids and masks, and find fewer leaks"
        ) from error
    return dataset
