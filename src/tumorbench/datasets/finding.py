"""The files behind a path, for callers that need no labels: the pipeline's plan, and prediction."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from tumorbench.datasets.contents import is_table, note_left_out, require_images, scan_headers, survey
from tumorbench.datasets.folders import shared_folder
from tumorbench.datasets.listing import is_zip, list_names, open_root
from tumorbench.datasets.manifest import folder_of, is_manifest, read_rows
from tumorbench.datasets.mask_files import is_mask
from tumorbench.datasets.side_tables import listed_by, manifest_among
from tumorbench.errors import UserError
from tumorbench.formats.images import File


def input_files(path: Path) -> list[Path]:
    """Every file that opening `path` may read: those in a folder, and those that a table lists."""
    names = list_names(path) if path.is_dir() else []
    files = [path / name for name in names if not name.endswith("/")] if path.is_dir() else [path]
    for manifest in [path] if is_manifest(path) else [file for file in files if is_table(file.name)]:
        with suppress(UserError):  # opening the dataset says what is wrong, if it follows this table
            table = read_rows(manifest)
            files += [manifest.parent / name for name in (*table["path"], *table["mask"]) if name]
    return list(dict.fromkeys(files))


def find_images(paths: list[Path]) -> Iterator[File]:
    """The scans of each path in turn: a folder's or zip's sorted, a manifest's in its order.

    A file that is named or listed is passed on unchecked, so that a bad one fails alone when it is read.
    """
    for path in paths:
        if is_manifest(path):
            yield from _listed(path)
        elif path.is_dir() or is_zip(path.name):
            contents = survey(open_root(path))
            left_out = {"no image of a known format": contents.strays}
            if manifest := manifest_among(contents):
                listed = listed_by(manifest, contents)
                left_out["not listed in the manifest"] = [
                    name for name in contents.images if name not in listed
                ]
                files = list(_listed(contents.root / manifest))
            else:
                require_images(contents)
                wrapper = shared_folder(contents.images)
                names = [name for name in contents.images if not is_mask(name.removeprefix(wrapper))]
                names = names or contents.images
                left_out["a mask"] = sorted(set(contents.images) - set(names))
                files = [contents.root / name for name in scan_headers(contents.root, names, left_out)]
            note_left_out(left_out)
            yield from files
        else:
            yield path


def _listed(manifest: File) -> Iterator[File]:
    return (folder_of(manifest) / name for name in read_rows(manifest)["path"].unique() if name)
