"""Which table in a folder, if any, is its manifest."""

import posixpath
from contextlib import suppress

from tumorbench.datasets.contents import Contents
from tumorbench.datasets.folders import is_mask
from tumorbench.datasets.manifest import MANIFEST_NAMES, read_rows
from tumorbench.errors import UserError


def listed_by(table: str, contents: Contents) -> set[str]:
    """The files that a table in the folder lists, named as the folder names them."""
    rows = read_rows(contents.root / table)
    return {
        posixpath.normpath(posixpath.join(posixpath.dirname(table), name))
        for name in (*rows["path"], *rows["mask"])
    }


def manifest_among(contents: Contents) -> str | None:
    """The topmost table that is named manifest and covers most of the images."""
    named = [name for name in contents.tables if posixpath.basename(name).lower() in MANIFEST_NAMES]
    for name in sorted(named, key=len):
        below = sum(
            image.startswith(name.removesuffix(posixpath.basename(name))) for image in contents.images
        )
        if below > len(contents.images) / 2 or not contents.images:
            return name
    return None


def side_table(contents: Contents) -> str | None:
    """A table of any name that labels every image. Its ids must not be lost, so a doubtful one is refused."""
    scans = {name for name in contents.images if not is_mask(name)}
    complete, partial = [], []
    for name in contents.tables:
        with suppress(UserError):  # it is some other table
            rows = read_rows(contents.root / name)
            if (rows["label"] != "").any() and listed_by(name, contents) >= scans:
                complete.append(name)
            elif (rows["patient"] != "").any():
                partial.append(name)
    if len(complete) == 1:
        return complete[0]
    if doubtful := complete + partial:
        raise UserError(
            f"{contents.root} holds {', '.join(doubtful)}, with labels or patient ids, but not exactly one "
            "table that gives every image's path and label. Name a table, or go by the folders alone:\n"
            f"  dvc exp run -S 'source=\"{contents.root / doubtful[0]}\"'\n"
            "  dvc exp run -S layout=class    # or class/patient, and so on; the audit command takes --layout"
        )
    return None
