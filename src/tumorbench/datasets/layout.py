"""Open a folder, a zip or a manifest as a dataset."""

import posixpath
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import pandas as pd

from tumorbench.datasets.contents import (
    Contents,
    LeftOut,
    note_left_out,
    require_images,
    scan_headers,
    survey,
)
from tumorbench.datasets.dataset import COLUMNS, Dataset
from tumorbench.datasets.folders import shared_folder, table_from_folders
from tumorbench.datasets.identity import id_key, join_ids
from tumorbench.datasets.levels import Layout, folders_of
from tumorbench.datasets.listing import open_root
from tumorbench.datasets.manifest import folder_of, id_columns, is_manifest, read_manifest
from tumorbench.datasets.mask_files import pair_masks
from tumorbench.datasets.names import (
    is_no_class,
    is_placeholder,
    is_usual_class,
    normalise_split,
    without_placeholders,
)
from tumorbench.datasets.side_tables import listed_by, manifest_among, side_table
from tumorbench.errors import UserError, warn
from tumorbench.formats.dicom import Header
from tumorbench.formats.images import File


def open_dataset(path: Path, layout: str = "auto") -> Dataset:
    """Images in no class folder get the label ""."""
    return (
        _from_manifest(path, layout, {})
        if is_manifest(path)
        else from_contents(survey(open_root(path)), layout)
    )


def from_contents(contents: Contents, layout: str = "auto") -> Dataset:
    """Follow the manifest if there is one, and else the folders."""
    manifest = manifest_among(contents) or (side_table(contents) if layout == "auto" else None)
    left_out = {
        "no image of a known format": contents.strays,
        "a table that was not read": [name for name in contents.tables if name != manifest],
    }
    if not manifest:
        return _from_folders(contents, layout, left_out)
    listed = listed_by(manifest, contents)
    left_out["not listed in the manifest"] = [name for name in contents.images if name not in listed]
    return _from_manifest(contents.root / manifest, layout, left_out)


def _from_folders(contents: Contents, layout: str, left_out: LeftOut) -> Dataset:
    require_images(contents)
    used = {folder for name in contents.images for folder in _folders_above(name)}
    warn(
        f"Folders without images in {contents.root}", [name for name in contents.folders if name not in used]
    )
    wrapper = shared_folder(contents.images)
    root = contents.root / wrapper if wrapper else contents.root
    everything = [name.removeprefix(wrapper) for name in contents.images]
    # A folder such as `pred` says nothing about the levels of the others. Alone, it is just unlabelled data.
    names = [name for name in everything if not _in_no_class(name)] or everything
    unlabelled, headers = set(everything) - set(names), scan_headers(root, names, left_out)
    masks = pair_masks(list(headers))
    headers = {name: headers[name] for name in masks}
    table, followed = table_from_folders(
        [wrapper + name for name in headers], [header.patient for header in headers.values()], layout
    )
    table = table.assign(path=list(headers), mask=[masks[name] for name in headers])
    labelled = table["label"] == without_placeholders(table["label"])
    left_out["unlabelled"] = sorted([*unlabelled, *table["path"][~labelled]])
    table = table[labelled].reset_index(drop=True)
    return _identified(
        root, table, {"folders": list(table["patient"])}, headers, f"folders, as {followed}", left_out
    )


def _in_no_class(name: str) -> bool:
    folders = [folder for folder in name.split("/")[:-1] if not normalise_split(folder)]
    at_top = (
        folders and folders[0] != "-" and is_placeholder(folders[0]) and not any(map(is_usual_class, folders))
    )
    return bool(at_top) or any(map(is_no_class, folders))


def _from_manifest(manifest: File, layout: str, left_out: LeftOut) -> Dataset:
    root, table = folder_of(manifest), read_manifest(manifest)
    headers = scan_headers(root, list(table["path"]), left_out)
    table = table[table["path"].isin(headers)].reset_index(drop=True)
    evidence = id_columns(table, manifest)
    known = [*evidence.values(), [header.patient for header in headers.values()]]
    evidence["folders"] = _patient_folders(list(headers), known, layout)
    return _identified(root, table, evidence, headers, "a manifest", left_out)


def _patient_folders(names: list[str], known_ids: list[list[str]], layout: str) -> list[str]:
    """Under a manifest, the level that `layout` calls patients, or that is named after the known ids.

    If the manifest has no ids, it is the level that is clearly one of patients.
    """
    if layout != "auto" and (level := Layout.parse(layout).patient) is not None:
        table, _ = table_from_folders(names, [], str(Layout(None, level)))
        return list(table["patient"])
    folders, _ = folders_of(names)
    for _, folder_names in folders.items():
        for ids in known_ids:
            same = [
                id_key(name) == id_key(known) for name, known in zip(folder_names, ids, strict=True) if known
            ]
            if sum(same) > len(same) / 2:
                return list(folder_names)
    if layout == "auto" and not any(known_ids[0]):
        with suppress(UserError):
            return list(table_from_folders(names, known_ids[-1], layout)[0]["patient"])
    return [""] * len(names)


def _identified(
    root: File,
    table: pd.DataFrame,
    evidence: dict[str, list[str]],
    headers: dict[str, Header],
    method: str,
    left_out: LeftOut,
) -> Dataset:
    own = [headers[name] for name in table["path"]]
    evidence = evidence | {"DICOM headers": [header.patient for header in own]}
    patients, identities = join_ids(evidence, list(table["label"]), [header.examination for header in own])
    counts = table.groupby(["split", "label"]).size().unstack(fill_value=0).stack()
    gaps = [f"{label} in {split}" for split, label in counts.index[counts == 0]]
    warn(f"Classes without images in one split of {root}", gaps)
    note_left_out(left_out)
    others = table.drop(columns=COLUMNS)
    return Dataset(root, table[COLUMNS].assign(patient=patients), identities, method, left_out, others)


def _folders_above(name: str) -> Iterator[str]:
    while name := posixpath.dirname(name):
        yield f"{name}/"
