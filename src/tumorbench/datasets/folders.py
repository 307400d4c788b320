"""Read classes, splits, patients and masks from the folders in which images lie."""

import posixpath
import re
from collections import defaultdict

import pandas as pd

from tumorbench.datasets.dataset import COLUMNS
from tumorbench.datasets.levels import CLASS, PATIENT, UnclearLayout, folders_of, guess_layout, parse_layout
from tumorbench.datasets.names import merge_labels
from tumorbench.errors import refuse

MASK_FOLDER = re.compile(r"(^|(?<=/))(masks?|segs?|segmentations?|annotations?|ground.?truths?)/", re.I)
IMAGE_FOLDER = re.compile(r"(^|(?<=/))(images?|imgs?|scans?)/", re.I)
MASK_SUFFIX = re.compile(r"[ _.-](mask|seg|segmentation|gt)([ _-]?\d+)?$", re.I)


def shared_folder(names: list[str]) -> str:
    """The folder that wraps all of `names`, with a final slash, or ""."""
    folder = posixpath.commonpath([posixpath.dirname(name) for name in names])
    return folder and f"{folder}/"


def is_mask(name: str) -> bool:
    return bool(MASK_FOLDER.search(name) or MASK_SUFFIX.search(_stem(name)))


def pair_masks(names: list[str]) -> dict[str, str]:
    """Each scan's mask, or "". A mask has its scan's name, with a suffix or in a folder for masks."""
    scans = {name: "" for name in names if not is_mask(name)}
    by_stem = defaultdict(list)
    for name in scans:
        by_stem[IMAGE_FOLDER.sub("", _stem(name))].append(name)
    unpaired = []
    for mask in filter(is_mask, names):
        owners = by_stem[IMAGE_FOLDER.sub("", MASK_FOLDER.sub("", MASK_SUFFIX.sub("", _stem(mask))))]
        if len(owners) == 1 and not scans[owners[0]]:
            scans[owners[0]] = mask
        else:
            unpaired.append(mask)
    refuse(
        "These files look like masks, but are not the one mask of one scan of the same name. Move them away, "
        "or use a manifest with path and mask columns",
        unpaired,
    )
    return scans


def table_from_folders(names: list[str], header_ids: list[str], layout: str) -> tuple[pd.DataFrame, str]:
    """The table, and the layout that was followed: `layout` itself, unless that is auto."""
    folders, splits = folders_of(names)
    _require_everywhere(names, splits, "train, val or test")
    kinds = guess_layout(folders, header_ids) if layout == "auto" else parse_layout(layout)
    if len(kinds) > folders.shape[1]:
        cause = (
            f"layout={layout} has more levels than paths such as {names[0]}, less any folder around them all."
        )
        raise UnclearLayout(cause, {"auto": "to go by the folders' names"})
    table = pd.DataFrame({"path": names, "split": splits}).reindex(columns=COLUMNS, fill_value="")
    if CLASS in kinds:
        table["label"] = merge_labels(folders[kinds.index(CLASS)])
    if PATIENT in kinds:
        table["patient"] = folders[kinds.index(PATIENT)]
    _require_everywhere(names, list(table["label"]), "class")
    return table, "/".join(kinds)


def _require_everywhere(names: list[str], values: list[str], kind: str) -> None:
    if any(values):
        refuse(
            f"Unlike the others, these images are in no {kind} folder. Move them into one, or away",
            [name for name, value in zip(names, values, strict=True) if not value],
        )


def _stem(name: str) -> str:
    return posixpath.splitext(name.removesuffix(".gz"))[0]
