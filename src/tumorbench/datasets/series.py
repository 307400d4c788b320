"""Choose among a patient's series, by their descriptions or file names."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile

from tumorbench.datasets.gathering import Item
from tumorbench.datasets.identity import SEQUENCES, VIEWS
from tumorbench.errors import MOST_NAMED, UserError

# Scans whose names differ only in these are one series, taken again.
OCCASION = re.compile(r"(?<![a-z])(ses|session|visit|run)[\W_]?[^\W_]+|(?<!\d)(19|20)\d\d-?\d\d-?\d\d(?!\d)")
SUFFIX = re.compile(r"\.(nii(\.gz)?|dcm|tiff?)$")


def names_of(scans: Sequence[Item]) -> list[str]:
    """What tells each of one patient's scans from the others, in the form that `series` takes."""
    paths = [_words(OCCASION.sub(" ", SUFFIX.sub("", scan.place.casefold()))) for scan in scans]
    shared, names = len(list(takewhile(lambda words: len(set(words)) == 1, zip(*paths, strict=False)))), []
    for scan, path in zip(scans, paths, strict=True):
        own = [word for place, word in enumerate(path) if place >= shared or VIEWS.fullmatch(word)]
        words = _words(scan.header.description) or own
        if scan.stack and scan.stack.volume is not None:
            words += ["volume", str(scan.stack.volume)]
        names.append("_".join(words))
    return names


def matching(scans: Sequence[Item], series: Sequence[str]) -> list[int]:
    """The places of the scans that fit the first of `series` that any fits, and fit it best."""
    names = names_of(scans)
    for wanted in series:
        fits = [_fit(wanted, name, scan) for name, scan in zip(names, scans, strict=True)]
        if best := max(fits):
            return [place for place, fit in enumerate(fits) if fit == best]
    return []


def choose(patients: Sequence[Sequence[Item]], series: Sequence[str]) -> list[list[int]]:
    """For each patient, the places of the scans to use. It stops if that leaves a doubt about anyone."""
    chosen, doubtful = [], []
    for scans in patients:
        names = names_of(scans)
        # A patient's only scan need not match, unless its name shows it to be of another sequence.
        is_plain = len(set(names)) == 1 and not any(map(SEQUENCES.fullmatch, names[0].split("_")))
        places = matching(scans, series) if series and not is_plain else list(range(len(scans)))
        chosen.append(places)
        if len({names[place] for place in places}) != 1:
            doubtful.append((scans[0].place, names))
    if doubtful:
        raise _doubt(doubtful, series)
    return chosen


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+|\+", text.casefold())  # a plus stands for contrast, as in T1+C


def _fit(wanted: str, name: str, scan: Item) -> int:
    """The whole name fits best, then whole words of it, then any part of it, then a part of the path."""
    if wanted.isdecimal() and scan.stack and scan.stack.volume is not None:
        return 4 * (int(wanted) == scan.stack.volume)
    words = _words(wanted)
    joined, run_together = "_".join(words), "".join(words)
    tests = (
        run_together in "".join(_words(scan.place)),
        run_together in name.replace("_", ""),
        f"_{joined}_" in f"_{name}_",
        joined == name,
    )
    return max((rank for rank, passed in enumerate(tests, 1) if passed), default=0)


def _doubt(doubtful: list[tuple[str, list[str]]], series: Sequence[str]) -> UserError:
    problem = f"series={','.join(series)} does not pick one series" if series else "There are several series"
    counts = Counter(name for _, names in doubtful for name in dict.fromkeys(names) if name)
    lines = [
        f"  dvc exp run -S 'series=\"{name}\"'    # {count:,} of them"
        for name, count in counts.most_common(MOST_NAMED)
    ]
    examples = ", ".join(place for place, _ in doubtful[:3])
    return UserError(
        "\n".join([f"{problem} for {len(doubtful):,} of the patients, as at {examples}. Choose one:", *lines])
        + "\nPart of a name is enough. Where names vary, list them in order: -S 'series=[t1_post,t1_gd]'.\n"
        "Remove a patient who lacks the series. The audit command takes it as --series."
    )
