"""Who the patient is. Ids from the manifest, the folders and DICOM headers are joined as equals."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

PLACEHOLDER = re.compile(
    r"|unknown|anon|anonym(ous|i[sz]ed)?|deidentified|redacted|removed|missing|none|null|na|nan|tbd|x{2,}|"
    r"not(available|known|applicable)|no(id|name)|patient(id)?"
)


@dataclass(frozen=True)
class Identities:
    aliases: dict[str, list[str]] = field(default_factory=dict)  # a patient's id -> that person's other ids
    sources: dict[str, int] = field(default_factory=dict)  # where ids came from -> how many images have one


def id_key(text: str) -> str:
    """Equal for ids that may be one person's: case, punctuation and leading zeros do not count.

    A spreadsheet turns 007 into 7 or 7.0. Joining two people only enlarges a group, but parting one leaks.
    """
    text = unicodedata.normalize("NFKC", text).casefold().strip().removesuffix(".0")
    numbered = re.sub(r"\d+", lambda digits: f"<{int(digits[0])}>", re.sub("[<>]", " ", text))
    return re.sub(r"[^\w<>]|_", "", numbered)


def join_ids(evidence: Mapping[str, list[str]], labels: list[str]) -> tuple[list[str], Identities]:
    """One id for each image, from each source's id for it. A person goes by the first id that was seen."""
    keys: dict[str, list[str]] = {}
    for source, texts in evidence.items():
        found = [_believed_key(text) for text in texts]
        if not _is_boilerplate(found, [labels, *keys.values()]):
            keys[source] = found
    from scipy.cluster.hierarchy import DisjointSet  # slow to import, and `plan` never gets here

    people = DisjointSet()
    by_image = [[found[row] for found in keys.values() if found[row]] for row in range(len(labels))]
    for own in by_image:
        merge_all(people, own)
    names: dict[str, dict[str, str]] = defaultdict(dict)  # person -> key -> its first spelling
    for source, found in keys.items():
        for key, text in zip(found, evidence[source], strict=True):
            if key:
                names[people[key]].setdefault(key, text)
    ids = {person: list(spellings.values()) for person, spellings in names.items()}
    identities = Identities(
        aliases={first: others for first, *others in ids.values() if others},
        sources={source: sum(map(bool, found)) for source, found in keys.items() if any(found)},
    )
    return [ids[people[own[0]]][0] if own else "" for own in by_image], identities


def merge_all(people: Any, ids: list[Any]) -> None:
    """Make these ids one person in a disjoint set."""
    for key in ids:
        people.add(key)
        people.merge(ids[0], key)


def _believed_key(text: str) -> str:
    key = id_key(text)
    return "" if PLACEHOLDER.fullmatch(key) else key


def _is_boilerplate(keys: list[str], columns: list[list[str]]) -> bool:
    """Whether a source has just one id, on images that differ in class or in an earlier source's id."""
    rows = [row for row, key in enumerate(keys) if key]
    return len(set(keys) - {""}) == 1 and any(
        len({column[row] for row in rows} - {""}) > 1 for column in columns
    )
