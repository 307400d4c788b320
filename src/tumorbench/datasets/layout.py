"""Open a folder, a zip or a manifest as a dataset."""

import posixpath
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import pandas as pd

from tumorbench.datasets.assembly import Files, assemble
from tumorbench.datasets.contents import Contents, LeftOut, read_headers, require_images, scan_headers, survey
from tumorbench.datasets.dataset import Dataset
from tumorbench.datasets.folders import table_from_folders
from tumorbench.datasets.identity import believed_key, id_key
from tumorbench.datasets.levels import Layout, folders_of
from tumorbench.datasets.listing import folders_above, open_root, shared_folder
from tumorbench.datasets.manifest import folder_of, id_columns, is_manifest, read_manifest
from tumorbench.datasets.mask_files import masks_among, pair_masks
from tumorbench.datasets.names import (
    is_no_class,
    is_placeholder,
    is_usual_class,
    normalise_split,
    without_placeholders,
)
from tumorbench.datasets.side_tables import UNLISTED, manifest_among, side_table, unlisted
from tumorbench.errors import UserError, refuse, warn
from tumorbench.formats.header import Header
from tumorbench.formats.images import File


def open_dataset(path: Path, layout: str = "auto", series: Sequence[str] = ()) -> Dataset:
    """Images in no class folder get the label ""."""
    if is_manifest(path):
        return assemble(_from_manifest(path, layout), series)
    return from_contents(survey(open_root(path)), layout, series)


def from_contents(contents: Contents, layout: str = "auto", series: Sequence[str] = ()) -> Dataset:
    """Follow the manifest if there is one, and else the folders."""
    manifest = manifest_among(contents) or (side_table(contents) if layout == "auto" else None)
    if manifest:
        files = _from_manifest(contents.root / manifest, layout)
        met = [
            *files.table["path"],
            *files.table["mask"],
            *(n for left in files.left_out.values() for n in left),
        ]
        files.left_out[UNLISTED] += unlisted(contents, posixpath.dirname(manifest), met)
    else:
        files = _from_folders(contents, layout)
    files.left_out["no image of a known format"] = contents.strays
    files.left_out["a table that was not read"] = [name for name in contents.tables if name != manifest]
    return assemble(files, series)


def _from_folders(contents: Contents, layout: str) -> Files:
    require_images(contents)
    used = {folder for name in contents.images for folder in folders_above(name)}
    warn(
        f"Folders without images in {contents.root}", [name for name in contents.folders if name not in used]
    )
    wrapper = shared_folder(contents.images)
    root = contents.root / wrapper if wrapper else contents.root
    everything = [name.removeprefix(wrapper) for name in contents.images]
    # A folder such as `pred` says nothing about the levels of the others. Alone, it is just unlabelled data.
    names = [name for name in everything if not _in_no_class(name)] or everything
    left_out: LeftOut = {}
    unlabelled, headers = (
        set(everything) - set(names),
        scan_headers(read_headers(root, names, processes=True), root, left_out),
    )
    masks = pair_masks(list(headers), _volumes(headers))
    table, followed = table_from_folders(
        [wrapper + name for name in masks], [headers[name].patient for name in masks], layout
    )
    table = table.assign(path=list(masks), mask=list(masks.values()))
    labelled = table["label"] == without_placeholders(table["label"])
    left_out["unlabelled"] = sorted([*unlabelled, *table["path"][~labelled]])
    table = table[labelled]
    return Files(
        root, table, headers, {"folders": list(table["patient"])}, f"folders, as {followed}", left_out
    )


def _in_no_class(name: str) -> bool:
    folders = [folder for folder in name.split("/")[:-1] if not normalise_split(folder)]
    at_top = (
        folders and folders[0] != "-" and is_placeholder(folders[0]) and not any(map(is_usual_class, folders))
    )
    return bool(at_top) or any(map(is_no_class, folders))


def _volumes(headers: dict[str, Header]) -> set[str]:
    return {name for name, header in headers.items() if header.frames > 1}


def _from_manifest(manifest: File, layout: str) -> Files:
    root, (table, listed, passed_over) = folder_of(manifest), read_manifest(manifest)
    left_out, lines = {UNLISTED: passed_over}, set(table.index[~table["path"].isin(listed)])
    in_folders = set(table["path"]) - listed
    headers = scan_headers(read_headers(root, list(table["path"]), True, in_folders), root, left_out)
    if not table.attrs["has_path_column"]:
        _check_headers(table, headers, manifest)
    found = {name: header for name, header in headers.items() if name not in listed}
    # Masks in the folders that it names are paired by their names, unless it says itself which are the masks.
    if (table["mask"] != "").any():
        left_out["a mask that the manifest does not name"] = masks = masks_among(list(found))
        table = table[table["path"].isin(headers.keys() - masks)]
    else:
        pairs = _paired(found) | dict.fromkeys(listed & headers.keys(), "")
        table = table[table["path"].isin(pairs)]
        table = table.assign(mask=[pairs[name] for name in table["path"]])
    refuse(
        f"These rows of {manifest} name only masks, localisers or other files that are no scan. Remove them",
        [f"line {line}" for line in sorted(lines - set(table.index))],
    )
    names, ids = list(table["path"]), id_columns(table, manifest)
    known = [*ids.values(), [headers[name].patient for name in names]]
    ids["folders"] = _patient_folders(names, known, layout)
    return Files(root, table, headers, ids, "a manifest", left_out, listed)


def _check_headers(table: pd.DataFrame, headers: dict[str, Header], manifest: File) -> None:
    """Files that were found by a patient's id must not have another listed patient's in their headers."""
    ids = [set(map(believed_key, row)) - {""} for row in table[table.attrs["id_columns"]].to_numpy()]
    everyone = set().union(*ids)
    crossed: dict[int, str] = {}
    for line, name, own in zip(table.index, table["path"], ids, strict=True):
        stated = headers[name].patient if name in headers else ""
        if believed_key(stated) in everyone and believed_key(stated) not in own:
            crossed.setdefault(line, f"line {line}: {name} is of the patient {stated}")
    refuse(
        f"By their folders these files are one patient's of {manifest}, and by their headers another's. "
        "Put the folders right, or add a path column",
        list(crossed.values()),
    )


def _paired(headers: dict[str, Header]) -> dict[str, str]:
    wrapper = shared_folder(list(headers))
    inside = {name.removeprefix(wrapper): header for name, header in headers.items()}
    pairs = pair_masks(list(inside), _volumes(inside))
    return {wrapper + name: mask and wrapper + mask for name, mask in pairs.items()}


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
