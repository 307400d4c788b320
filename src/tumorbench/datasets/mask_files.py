"""Tell masks from scans by their names, and pair them."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection
from functools import cache

from tumorbench.datasets.listing import shared_folder
from tumorbench.errors import refuse

MASK_WORD = r"masks?|segs?|segmentations?|annotations?|ground.?truths?|gt|labels(tr|ts)?"
MASK = re.compile(rf"(?<![a-z])({MASK_WORD})(?![a-z])", re.IGNORECASE)
# These also occur in scans' names, so they make a mask only of a file that has a scan beside it.
MAYBE_MASK = re.compile(r"(?<![a-z])(label|roi)(?![a-z])", re.IGNORECASE)
KIND_OF_FILE = re.compile(
    rf"(?<![a-z])(((tumou?r|lesion)[\W_])?({MASK_WORD}|label|roi)|images?(tr|ts)?|imgs?|scans?|dicoms?|nifti)(?![a-z])",
    re.IGNORECASE,
)
LESION_VOLUME = re.compile(r"[\W_](tumou?r|lesion)(?=\.nii)", re.IGNORECASE)  # likewise
SUFFIX = re.compile(r"(\.nii)?\.[a-z]\w*$", re.IGNORECASE)


def is_mask(name: str) -> bool:
    return bool(MASK.search(name))


def masks_among(names: list[str]) -> list[str]:
    """Those that are named as masks, below the folder that wraps them all. None, if all would be."""
    wrapper = shared_folder(names)
    masks = [name for name in names if is_mask(name.removeprefix(wrapper))]
    return masks if len(masks) < len(names) else []


def pair_masks(names: list[str], volumes: Collection[str] = ()) -> dict[str, str]:
    """Each scan file's mask, or "". Their paths differ only in words such as mask, and a final number.

    A mask among `volumes` belongs to all files whose volume or folder starts with its words.
    """
    candidates = {
        name for name in names if is_mask(name) or MAYBE_MASK.search(name) or LESION_VOLUME.search(name)
    }
    by_key, by_start = defaultdict(list), defaultdict(list)
    for name in names if candidates else []:
        if name not in candidates:
            by_key[telling_words(name)].append(name)
            words = telling_words(name if name in volumes else f"{posixpath.dirname(name)}/")
            for end in range(1, len(words) + 1) if volumes else []:
                by_start[words[:end]].append(name)
    masks: dict[str, str] = {}
    unpaired = []
    # Among volumes, the more exact name goes first: P7_visit2_seg before P7_seg.
    for name in sorted(
        candidates, key=lambda name: (-len(telling_words(name)) if name in volumes else 0, name)
    ):
        if name in volumes:
            owners = [one for one in by_start[telling_words(LESION_VOLUME.sub("", name))] if one not in masks]
        else:
            without_number = re.sub(r"(?<=[a-zA-Z])[ _-]?\d+(?=\.\w+$)", "", name)
            owners = by_key[telling_words(name)] or by_key[telling_words(without_number)]
        if owners and (name in volumes or len(owners) == 1) and masks.keys().isdisjoint(owners):
            masks |= dict.fromkeys(owners, name)
        elif is_mask(name):
            unpaired.append(name)
    refuse(
        "These files look like masks, but are not the one mask of one scan of the same name. Move them away, "
        "or use a manifest with path and mask columns",
        unpaired,
    )
    paired = set(masks.values())
    return {name: masks.get(name, "") for name in names if name not in paired}


@cache
def telling_words(name: str) -> tuple[str, ...]:
    """The words of a path, less its extension and those that only say what kind of file it is."""
    return tuple(re.findall(r"[^\W_]+", KIND_OF_FILE.sub(" ", SUFFIX.sub("", name))))
