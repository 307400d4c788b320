"""The files behind a path, for callers that need no labels: the pipeline's plan, and prediction."""

import posixpath
from contextlib import suppress
from pathlib import Path

from tumorbench.datasets.contents import (
    LeftOut,
    is_table,
    note_left_out,
    read_headers,
    require_images,
    scan_headers,
    survey,
)
from tumorbench.datasets.gathering import REPEATED, Item, Told, gather
from tumorbench.datasets.listing import is_zip, list_names, open_root
from tumorbench.datasets.manifest import folder_of, is_manifest, read_rows
from tumorbench.datasets.mask_files import masks_among
from tumorbench.datasets.named import name_files
from tumorbench.datasets.side_tables import UNLISTED, manifest_among, unlisted
from tumorbench.errors import UserError, refuse
from tumorbench.formats.images import File


def input_files(path: Path) -> list[Path]:
    """Every file that opening `path` may read: those in a folder, and those that a table names."""
    names = list_names(path) if path.is_dir() else []
    files = [path / name for name in names if not name.endswith("/")] if path.is_dir() else [path]
    for manifest in [path] if is_manifest(path) else [file for file in files if is_table(file.name)]:
        with suppress(UserError):  # opening the dataset says what is wrong, if it follows this table
            rows = read_rows(manifest)
            if rows.attrs["has_path_column"] or not path.is_dir():  # else it names only what is in the folder
                rows = name_files(rows, manifest.parent).table
            files += [
                manifest.parent / name for name in dict.fromkeys([*rows["path"], *rows["mask"]]) if name
            ]
    return list(dict.fromkeys(files))


def holds_images(path: Path) -> bool:
    return is_manifest(path) or path.is_dir() or is_zip(path.name)


def among_files(paths: list[Path]) -> tuple[File, list[Item]]:
    """Files that are named are passed on unchecked, so that a bad one fails alone when it is read."""
    return Path(), gather(read_headers(Path(), [path.as_posix() for path in paths]), Told(), [])


def find_images(path: Path) -> tuple[File, list[Item]]:
    """The pictures and scans of a folder or zip, sorted, or of a manifest, in its order. And their root."""
    left_out: LeftOut = {}
    if is_manifest(path):
        root, items = _listed(path, left_out)
    else:
        contents = survey(open_root(path))
        left_out["no image of a known format"] = contents.strays
        if manifest := manifest_among(contents):
            root, items = _listed(contents.root / manifest, left_out)
            met = [
                *(n for item in items for n in item.files),
                *(n for left in left_out.values() for n in left),
            ]
            left_out[UNLISTED] += unlisted(contents, posixpath.dirname(manifest), met)
        else:
            require_images(contents)
            root, names = contents.root, _without_masks(contents.images, left_out)
            items = gather(
                scan_headers(read_headers(root, names), root, left_out),
                Told(),
                left_out.setdefault(REPEATED, []),
            )
    note_left_out(left_out)
    return root, items


def _without_masks(names: list[str], left_out: LeftOut) -> list[str]:
    masks = set(masks_among(names))
    left_out.setdefault("a mask", []).extend(sorted(masks))
    return [name for name in names if name not in masks]


def _listed(manifest: File, left_out: LeftOut) -> tuple[File, list[Item]]:
    root, rows = folder_of(manifest), read_rows(manifest)
    table, listed, left_out[UNLISTED] = name_files(rows, root)
    refuse(
        f"These rows of {manifest} name no image",
        [f"line {line}" for line in rows.index.difference(table.index)],
    )
    left_out["a mask"] = sorted(set(table["mask"]) - {""})
    lines = {name: line for line, name in table["path"].items() if name}
    found = _without_masks([name for name in lines if name not in listed], left_out)
    headers = read_headers(root, [name for name in lines if name in listed])
    headers |= scan_headers(read_headers(root, found, stacked=set(found)), root, left_out) if found else {}
    told = Told(
        labels=dict(zip(table["path"], table["label"], strict=True)),
        owners={name: lines[name] for name in found},
        listed=listed,
        named=set(found),
    )
    in_order = {name: headers[name] for name in lines if name in headers}
    return root, gather(in_order, told, left_out.setdefault(REPEATED, []))
