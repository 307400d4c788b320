"""Who the patient is. Ids from the manifest, the folders and DICOM headers are joined as equals."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from tumorbench.datasets.names import is_placeholder

SEQUENCES = re.compile(r"t[12](w|c|ce|gd|wi|n|f)?|flair|dwi|adc|swi|mprage")
VIEWS = re.compile(rf"ax|axial|tra|transverse|cor|coronal|sag|sagittal|{SEQUENCES.pattern}")
# What follows an id to tell one of that patient's scans: a view, a session, a date or a short number.
SCAN_SUFFIX = re.compile(
    rf"(?<=\d)([\W_]+({VIEWS.pattern}|(ses|session|visit|scan|series)[\W_]?\d+|pre|post))+$|(?<=\d{{3}})_(\d\d?|\d{{8}})$"
)
NO_ID = re.compile(r"anon\D*|deidentified|redacted|removed|none|x{2,}|no(id|name)|patient(id)?")


@dataclass(frozen=True)
class Identities:
    aliases: dict[str, list[str]] = field(default_factory=dict)  # a patient's id -> that person's other ids
    sources: dict[str, int] = field(default_factory=dict)  # where ids came from -> how many images have one


@cache
def id_key(text: str) -> str:
    """Equal for ids that may be one person's: case, punctuation and leading zeros do not count.

    A spreadsheet turns 007 into 7 or 7.0. Joining two people only enlarges a group, but parting one leaks.
    """
    text = SCAN_SUFFIX.sub("", unicodedata.normalize("NFKC", text).casefold().strip().removesuffix(".0"))
    numbered = re.sub(r"\d+", lambda digits: f"<{int(digits[0])}>", re.sub("[<>]", " ", text))
    return re.sub(r"[^\w<>]|_", "", numbered)


def join_ids(
    evidence: Mapping[str, list[str]], labels: list[str], examinations: Sequence[str] = ()
) -> tuple[list[str], Identities]:
    """One id for each image, from each source's id for it. A person goes by the first id that was seen.

    Images of one examination are one person's too, but an examination alone does not make a patient known.
    """
    from scipy.cluster.hierarchy import DisjointSet  # slow to import, and `plan` never gets here

    keys: dict[str, list[str]] = {}
    for source, texts in evidence.items():
        found = [believed_key(text) for text in texts]
        if any(found) and not _is_boilerplate(found, [labels, *keys.values()]):
            # Two ways of numbering the same people may use the same numbers for different ones.
            own_numbering = any(_mostly_differ(found, earlier) for earlier in keys.values())
            keys[source] = [f"{source}:{key}" if key and own_numbering else key for key in found]
    links = list(keys.values())
    if examinations and not _is_boilerplate(list(examinations), [labels]):
        links.append([uid and f"examination:{uid}" for uid in examinations])
    people = DisjointSet()
    by_image = [[found[row] for found in links if found[row]] for row in range(len(labels))]
    for own in by_image:
        merge_all(people, own)

    spellings: dict[str, dict[str, str]] = defaultdict(dict)  # person -> key -> its first spelling
    for source, found in keys.items():
        for key, text in zip(found, evidence[source], strict=True):
            if key:
                spellings[people[key]].setdefault(key, text)
    names: dict[str, str] = {}
    aliases: dict[str, list[str]] = {}
    for person, known in spellings.items():
        name, *others = known.values()
        while name in aliases:  # another source's numbering has used it
            name += " (another)"
        names[person], aliases[name] = name, others
    identities = Identities(
        aliases={name: others for name, others in aliases.items() if others},
        sources={source: sum(map(bool, found)) for source, found in keys.items()},
    )
    return [names.get(people[own[0]], "") if own else "" for own in by_image], identities


def merge_all(people: Any, ids: list[Any]) -> None:
    """Make these ids one person in a disjoint set."""
    for key in ids:
        people.add(key)
        people.merge(ids[0], key)


@cache
def believed_key(text: str) -> str:
    key = id_key(text)
    return "" if is_placeholder(text) or text == "-1" or NO_ID.fullmatch(key) else key


def _mostly_differ(ours: list[str], theirs: list[str]) -> bool:
    differ = [one != other for one, other in zip(ours, theirs, strict=True) if one and other]
    return sum(differ) > len(differ) / 2


def _is_boilerplate(keys: list[str], columns: list[list[str]]) -> bool:
    """Whether a source has just one id, on images that differ in class or in an earlier source's id."""
    rows = [row for row, key in enumerate(keys) if key]
    return len(set(keys) - {""}) == 1 and any(
        len({column[row] for row in rows} - {""}) > 1 for column in columns
    )
