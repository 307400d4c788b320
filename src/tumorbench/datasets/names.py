"""One spelling for each class and each split."""

import re
import unicodedata
from collections.abc import Iterable

SPLITS = {
    "train": ("train", "training", "trainset", "trainingset"),
    "val": ("val", "valid", "validation", "valset", "validationset", "dev"),
    "test": ("test", "testing", "testset", "testingset"),
}
_SPLIT_OF = {spelling: split for split, spellings in SPLITS.items() for spelling in spellings}
_KNOWN_CLASS = re.compile(r"(glioma|meningioma|pituitary)s?(?:tumou?rs?)?|(?:no|non)tumou?rs?")


def spelling_key(text: str) -> str:
    """What is left of a name without case, spaces, underscores, hyphens between words, and a final stop.

    Other signs stay, since `IDH+` and `IDH-` are different classes, as are `1-2` and `12`.
    """
    text = unicodedata.normalize("NFKC", text).casefold().strip().rstrip(".")
    text = re.sub(r"(?<=\d)[\s_-]+(?=\d)", "/", text)
    return re.sub(r"(?<=\w)-(?=\w)|[\s_]", "", text)


def normalise_label(text: str) -> str:
    """The usual name for any spelling of the four usual classes; any other name as it was typed."""
    if known := _KNOWN_CLASS.fullmatch(spelling_key(text)):
        return known[1] or "notumor"
    return " ".join(unicodedata.normalize("NFC", text).split())


def merge_labels(texts: Iterable[str]) -> list[str]:
    """Normalise labels, and give all spellings of one name the spelling that sorts first."""
    texts = list(texts)
    normal = {text: normalise_label(text) for text in set(texts)}
    first = {spelling_key(label): label for label in sorted(normal.values(), reverse=True)}
    merged = {text: first[spelling_key(label)] for text, label in normal.items()}
    return [merged[text] for text in texts]


def normalise_split(text: str) -> str | None:
    """`train`, `val` or `test`, or None if `text` names no split."""
    return _SPLIT_OF.get(spelling_key(text))
