"""One spelling for each class and each split."""

import re
import unicodedata
from collections.abc import Iterable

from tumorbench.errors import UserError
from tumorbench.spelling import spelling_key

SPLITS = {
    "train": ("train", "training", "trainset", "trainingset"),
    "val": ("val", "valid", "validation", "valset", "validationset", "dev"),
    "test": ("test", "testing", "testset", "testingset"),
}
_SPLIT_OF = {spelling: split for split, spellings in SPLITS.items() for spelling in spellings}
_KNOWN_CLASS = re.compile(r"(glioma|meningioma|pituitary)s?(?:tumou?rs?)?|(?:no|non)tumou?rs?")

_PLACEHOLDER = re.compile(
    r"[-\N{EN DASH}\N{EM DASH}?/]+|#?n[/.]?a|#[\w/]+[!?]|nan|null|unk|unknown|missing|pending|tb[cd]|"
    r"not(available|applicable|known|recorded|stated)"
)
_NO_CLASS = re.compile(
    r"unlabell?ed|unsorted|pred|predict(ions?)?|inference|excluded|figures|thumbnails|icons|viewer|ihepdi"
)
_MAYBE_HEALTHY = re.compile(
    r"no|none|normal|healthy|negative|controls?|clear|nolesion|tumou?rfree|(normal|healthy)brain"
)


def is_usual_class(text: str) -> bool:
    return bool(_KNOWN_CLASS.fullmatch(spelling_key(text)))


def is_placeholder(text: str) -> bool:
    """Whether it stands where a value would, to say that there is none. Excel's errors count."""
    return bool(_PLACEHOLDER.fullmatch(spelling_key(text)))


def without_placeholders(texts: Iterable[str]) -> list[str]:
    """A column with its placeholders emptied. Beside a plus, a minus is a value."""
    texts = list(texts)
    empty = set(filter(is_placeholder, set(texts))) - ({"-"} if "+" in texts else set())
    return ["" if text in empty else text for text in texts]


def is_no_class(folder: str) -> bool:
    return bool(_NO_CLASS.fullmatch(spelling_key(folder)))


def check_healthy_class(name: str, classes: list[str]) -> None:
    """It has to be a class, or none. A class such as `no` may mean tumour-free, but only the user knows."""
    if name == "none" or spelling_key(name) in map(spelling_key, classes):
        return
    if name != "notumor":
        raise UserError(
            f"healthy_class={name} is not one of the classes: {', '.join(classes)}. Or write none."
        )
    if likely := [label for label in classes if _MAYBE_HEALTHY.fullmatch(spelling_key(label))]:
        lines = [f"  dvc exp run -S 'healthy_class=\"{label}\"'" for label in likely]
        raise UserError(
            "\n".join(["No class is named notumor. If one of these means tumour-free:", *lines])
            + "\nIf none does:\n  dvc exp run -S healthy_class=none"
        )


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


def class_index(text: str, classes: list[str]) -> int:
    """Of a class in any of its spellings. A number is no class, since each framework has its own order."""
    keys, key = [spelling_key(name) for name in classes], spelling_key(normalise_label(text))
    for spelling in (key, key.removesuffix(".0")):
        if spelling in keys:
            return keys.index(spelling)
    raise UserError(f"{text!r} is not one of the classes {', '.join(classes)}")
