"""Tell masks from scans by their names, and pair them."""

import posixpath
import re
from collections import defaultdict

from tumorbench.errors import refuse

MASK_WORD = r"masks?|segs?|segmentations?|annotations?|ground.?truths?|gt|labels"
MASK = re.compile(rf"(?<![a-z])({MASK_WORD})(?![a-z])", re.IGNORECASE)
# These also occur in scans' names, so they make a mask only of a file that has a scan beside it.
MAYBE_MASK = re.compile(r"(?<![a-z])(label|roi)(?![a-z])", re.IGNORECASE)
KIND_OF_FILE = re.compile(rf"(?<![a-z])({MASK_WORD}|label|roi|images?|imgs?|scans?)(?![a-z])", re.IGNORECASE)


def is_mask(name: str) -> bool:
    """`name` is relative to the folder that wraps the whole dataset."""
    return bool(MASK.search(name))


def pair_masks(names: list[str]) -> dict[str, str]:
    """Each scan's mask, or "". Their paths differ only in words such as mask, and a final number."""
    by_key = defaultdict(list)
    for name in names:
        if not (is_mask(name) or MAYBE_MASK.search(name)):
            by_key[_key(name)].append(name)
    masks, unpaired = {}, []
    for name in names:
        if is_mask(name) or MAYBE_MASK.search(name):
            without_number = re.sub(r"(?<=[a-zA-Z])[ _-]?\d+(?=\.\w+$)", "", name)
            owners = by_key[_key(name)] or by_key[_key(without_number)]
            if len(owners) == 1 and owners[0] not in masks:
                masks[owners[0]] = name
            elif is_mask(name):
                unpaired.append(name)
    refuse(
        "These files look like masks, but are not the one mask of one scan of the same name. Move them away, "
        "or use a manifest with path and mask columns",
        unpaired,
    )
    paired = set(masks.values())
    return {name: masks.get(name, "") for name in names if name not in paired}


def _key(name: str) -> tuple[str, ...]:
    stem = posixpath.splitext(name.removesuffix(".gz"))[0]
    return tuple(re.findall(r"[^\W_]+", KIND_OF_FILE.sub(" ", stem)))
