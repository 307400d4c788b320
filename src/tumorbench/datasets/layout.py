"""Open a folder, a zip or a manifest as a dataset."""

import posixpath
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from tumorbench.datasets.dataset import Dataset
from tumorbench.datasets.folders import shared_folder, table_from_folders
from tumorbench.datasets.listing import is_zip, list_names, open_root, open_zip
from tumorbench.datasets.manifest import MANIFEST, folder_of, is_manifest, read_manifest, read_rows
from tumorbench.errors import UserError, warn
from tumorbench.formats.images import File, is_image, read_patient

NOTES = (".csv", ".tsv", ".txt", ".md", ".json", ".yaml", ".yml", ".xlsx", "license", "licence", "readme")


@dataclass(frozen=True)
class Contents:
    """What a folder or zip holds, as sorted names relative to `root`."""

    root: File
    images: list[str]
    others: list[str]
    folders: list[str]


def open_dataset(path: Path) -> Dataset:
    """Images in no class folder, or all in a single folder, get the label ""."""
    if is_manifest(path):
        return _complete(path.parent, read_manifest(path))
    return from_contents(survey(open_root(path)))


def survey(root: File) -> Contents:
    """List a folder or zip. If it holds no images but one zip, list that."""
    images: list[str] = []
    others: list[str] = []
    folders: list[str] = []
    for name in list_names(root):
        (folders if name.endswith("/") else images if is_image(root, name) else others).append(name)
    inner = [name for name in others if is_zip(name)]
    if not images and len(inner) == 1 and str(root).lower().count(".zip") < 3:  # a zip can hold itself
        return survey(open_zip(root / inner[0]))
    return Contents(root, images, others, folders)


def from_contents(contents: Contents) -> Dataset:
    """Follow the manifest if there is one, and else the folders."""
    if manifest := _manifest_among(contents):
        table = read_manifest(contents.root / manifest)
        _check_listed(contents, manifest, table)
        return _complete(_below(contents.root, manifest[: -len(MANIFEST)]), table)

    _check_images(contents)
    used = {folder for name in contents.images for folder in _folders_above(name)}
    empty = [folder for folder in contents.folders if folder not in used]
    warn(f"Folders without images in {contents.root}", empty)
    wrapper = shared_folder(contents.images)
    table = table_from_folders([name.removeprefix(wrapper) for name in contents.images])
    dataset = _complete(_below(contents.root, wrapper), table, ids_are_typed=False)
    from_folders = sorted(set(table["patient"]) & set(dataset.table["patient"]) - {""})
    warn("Each folder within a class folder is read as one patient", from_folders, shown=3)
    return dataset


def input_files(path: Path) -> list[Path]:
    """Every file that opening `path` may read: those in a folder, and those that a manifest lists."""
    names = list_names(path) if path.is_dir() else []
    files = [path / name for name in names if not name.endswith("/")] if path.is_dir() else [path]
    for manifest in [path] if is_manifest(path) else [f for f in files if f.name.lower() == MANIFEST]:
        with suppress(UserError):  # opening the dataset says what is wrong, if it follows this manifest
            table = read_rows(manifest)
            files += [manifest.parent / name for name in (*table["path"], *table["mask"]) if name]
    return list(dict.fromkeys(files))


def find_images(paths: list[Path]) -> Iterator[File]:
    """The images of each path in turn: a folder's or zip's sorted, a manifest's in its order, without masks.

    A file that is named or listed is passed on unchecked, so that a bad one fails alone when it is read.
    """
    for path in paths:
        if is_manifest(path):
            yield from _listed(path)
        elif path.is_dir() or is_zip(path.name):
            contents = survey(open_root(path))
            if manifest := _manifest_among(contents):
                _check_listed(contents, manifest, read_rows(contents.root / manifest))
                yield from _listed(contents.root / manifest)
            else:
                _check_images(contents)
                yield from (contents.root / name for name in contents.images)
        else:
            yield path


def _listed(manifest: File) -> Iterator[File]:
    return (folder_of(manifest) / name for name in read_rows(manifest)["path"].unique() if name)


def _manifest_among(contents: Contents) -> str | None:
    """The topmost manifest.csv that has all the images below it."""
    manifests = [name for name in contents.others if posixpath.basename(name).lower() == MANIFEST]
    for manifest in sorted(manifests, key=len):
        if all(name.startswith(manifest[: -len(MANIFEST)]) for name in contents.images):
            return manifest
    return None


def _check_listed(contents: Contents, manifest: str, table: pd.DataFrame) -> None:
    listed = {manifest[: -len(MANIFEST)] + name for name in (*table["path"], *table["mask"])}
    unlisted = [name for name in contents.images if name not in listed]
    warn(f"Left out, since {contents.root / manifest} does not list them", unlisted)


def _check_images(contents: Contents) -> None:
    strays = [name for name in contents.others if not name.lower().endswith(NOTES)]
    warn(f"Left out of {contents.root}, as no image of a known format", strays)
    if not contents.images:
        raise UserError(f"{contents.root} holds no JPEG, PNG, TIFF, BMP, WebP, GIF, DICOM or NIfTI images.")


def _folders_above(name: str) -> Iterator[str]:
    while name := posixpath.dirname(name):
        yield f"{name}/"


def _below(root: File, folder: str) -> File:
    return root / folder if folder else root


def _complete(root: File, table: pd.DataFrame, ids_are_typed: bool = True) -> Dataset:
    """Add patient ids from DICOM headers, which outrank a folder's name but not a manifest; report gaps."""
    patients = [
        known if known and ids_are_typed else read_patient(root / name) or known
        for name, known in zip(table["path"], table["patient"], strict=True)
    ]
    counts = table.groupby(["split", "label"]).size().unstack(fill_value=0).stack()
    gaps = [f"{label} in {split}" for split, label in counts.index[counts == 0]]
    warn(f"Classes without images in one split of {root}", gaps)
    return Dataset(root, table.assign(patient=patients))
