"""Choose among a patient's series, by their descriptions or file names."""

import json
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import combinations, takewhile
from typing import NamedTuple

from tumorbench.datasets.gathering import Item
from tumorbench.datasets.identity import SEQUENCES, VIEWS
from tumorbench.errors import MOST_NAMED, UserError

# Scans whose names differ only in these are one series, taken again.
OCCASION = re.compile(r"(?<![a-z])(ses|session|visit|run)[\W_]?[^\W_]+|(?<!\d)(19|20)\d\d-?\d\d-?\d\d(?!\d)")
SUFFIX = re.compile(r"\.(nii(\.gz)?|dcm|tiff?)$")
PLAIN = "plain"  # the name of a file that has only what the others have too


class Match(NamedTuple):
    wanted: str | None  # the first of `series` that any of the scans fits
    places: list[int]  # of those that fit it best


def names_of(scans: Sequence[Item]) -> list[str]:
    """What tells each of one patient's scans from the others, in the form that `series` takes."""
    paths = [_words(OCCASION.sub(" ", SUFFIX.sub("", scan.place.casefold()))) for scan in scans]
    shared, names = len(list(takewhile(lambda words: len(set(words)) == 1, zip(*paths, strict=False)))), []
    for scan, path in zip(scans, paths, strict=True):
        own = [word for place, word in enumerate(path) if place >= shared or VIEWS.fullmatch(word)]
        words = _words(scan.header.description) or own or [PLAIN]
        if scan.stack and scan.stack.volume is not None:
            words += ["volume", str(scan.stack.volume)]
        names.append("_".join(words))
    # Series of one name in one examination, as before and after contrast, are told apart by their order.
    alike = defaultdict(list)
    for place, (name, scan) in enumerate(zip(names, scans, strict=True)):
        if scan.header.series:
            alike[name, scan.header.examination, str(OCCASION.findall(scan.place.casefold()))].append(place)
    for places in filter(lambda places: len(places) > 1, alike.values()):
        for take, place in enumerate(sorted(places, key=lambda place: scans[place].header.series_number), 1):
            names[place] += f"_take_{take}"
    return names


def matching(scans: Sequence[Item], series: Sequence[str]) -> Match:
    names = names_of(scans)
    for wanted in series:
        fits = [_fit(wanted, name, scan) for name, scan in zip(names, scans, strict=True)]
        if best := max(fits):
            return Match(wanted, [place for place, fit in enumerate(fits) if fit == best])
    # A patient's only volume need not fit, unless its name shows it to be of some sequence.
    is_named = any(scan.header.description for scan in scans) or any(
        map(SEQUENCES.fullmatch, names[0].split("_"))
    )
    takes_all = not series or (len(set(names)) == 1 and not is_named)
    return Match(None, list(range(len(scans))) if takes_all else [])


def choose(patients: Sequence[Sequence[Item]], series: Sequence[str]) -> list[list[int]]:
    """For each patient, the places of the scans to use. It stops if that leaves a doubt about anyone."""
    matches, names = [matching(scans, series) for scans in patients], [names_of(scans) for scans in patients]
    chosen = [{own[place] for place in match.places} for match, own in zip(matches, names, strict=True)]
    # If t1 passes over t1ce for one patient, it must not settle for t1ce where another has no t1.
    passed_over: dict[str | None, set[str]] = defaultdict(set)
    for match, own, taken in zip(matches, names, chosen, strict=True):
        passed_over[match.wanted] |= set(own) - taken if match.wanted else set()
    doubtful = [
        place
        for place, (match, taken) in enumerate(zip(matches, chosen, strict=True))
        if len(taken) != 1 or taken & passed_over[match.wanted]
    ]
    if doubtful:
        counts = Counter(name for place in doubtful for name in dict.fromkeys(names[place]))
        unmatched = not any(chosen[place] for place in doubtful)
        raise _doubt([patients[place][0].place for place in doubtful], counts, series, unmatched)
    return [match.places for match in matches]


def _words(text: str) -> list[str]:
    """T1+C is with contrast, and T1 -C without."""
    return re.findall(r"[^\W_]+|\+", re.sub(r"\s-c\b", " no c", text.casefold()))


def _fit(wanted: str, name: str, scan: Item) -> int:
    """The whole name fits best, then whole words of it, then any part of it, then a part of the path."""
    if wanted.isdecimal() and scan.stack and scan.stack.volume is not None:
        return 4 * (int(wanted) == scan.stack.volume)
    joined, words = "_".join(_words(wanted)), name.split("_")
    runs = {"".join(words[start:end]) for start, end in combinations(range(len(words) + 1), 2)}
    tests = (
        joined in "_".join(_words(scan.place)),
        joined in name,
        joined.replace("_", "") in runs | {run.replace("+", "") for run in runs},
        joined == name,
    )
    return max((rank for rank, passed in enumerate(tests, 1) if passed), default=0)


def _doubt(places: list[str], counts: Counter[str], series: Sequence[str], unmatched: bool) -> UserError:
    """Each line keeps what `series` has settled: a name comes after it, or before it if it was too wide."""
    problem = f"series={','.join(series)} does not pick one series" if series else "There are several series"
    lines = [f"{problem} for {len(places):,} of the patients, as at {', '.join(places[:3])}. Choose one:"]
    for name, count in counts.most_common(MOST_NAMED):
        names = [*series, name] if unmatched else [name, *series]
        value = json.dumps(names if series else name, ensure_ascii=False, separators=(",", ":"))
        lines.append(f"  dvc exp run -S {shlex.quote(f'series={value}')}    # {count:,} of them")
    hint = (
        "Part of a name is enough. Or remove those patients. The audit command takes each name as --series."
    )
    return UserError("\n".join([*lines, hint]))
