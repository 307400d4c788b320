"""When two spellings are one name."""

import re
import unicodedata


def spelling_key(text: str) -> str:
    """What is left of a name without case, spaces, underscores, hyphens between words, and a final stop.

    Other signs stay, since `IDH+` and `IDH-` are different classes, as are `1-2` and `12`.
    """
    text = unicodedata.normalize("NFKC", text).casefold().strip().rstrip(".")
    text = re.sub(r"(?<=\d)[\s_-]+(?=\d)", "/", text)
    return re.sub(r"(?<=\w)-(?=\w)|[\s_]", "", text)


def words_of(text: str) -> list[str]:
    """Its runs of letters and digits, in lower case."""
    return re.split(r"[\W_]+", text.casefold())


def natural_order(name: str) -> list[str | int]:
    """A key that sorts slice2 before slice10."""
    return [int(part) if place % 2 else part for place, part in enumerate(re.split(r"(\d+)", name))]
