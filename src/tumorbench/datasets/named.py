"""The files behind a manifest's rows. A row names a file, a folder, or only a patient."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from tumorbench.datasets.identity import VIEWS, id_key
from tumorbench.datasets.listing import folders_above, list_names
from tumorbench.datasets.mask_files import telling_words
from tumorbench.formats.images import File, is_flat, is_image, read_header
from tumorbench.spelling import words_of

# 7_2 is not patient 7, but nnU-Net's 7_0000 is, and so is 7_20240131.
MORE_OF_ID = re.compile(r"(?!000\d$|(19|20)\d{6}$)\d+")


class Named(NamedTuple):
    table: pd.DataFrame  # the manifest's columns, with a row for each file, still indexed by line
    listed: set[str]  # the files that it names one by one
    passed_over: list[str]  # without a path column, the images beside it that belong to none of its patients


def name_files(rows: pd.DataFrame, root: File) -> Named:
    """A row that names no image gives no file, unless it names a file: reading that shows what is wrong."""
    others: list[str] = []
    if rows.attrs["has_path_column"]:
        within = _within(root, {path for path in rows["path"] if path and _is_folder(root / path)})
        listed = set(rows["path"]) - within.keys()
        files = [within.get(path, [path]) for path in rows["path"]]
    else:
        names = [name for name in list_names(root) if not name.endswith("/")]
        listed, files = set(), _of_patients(rows[rows.attrs["id_columns"]], root, names)
        others = sorted(set(names).difference(*files))
    masks = set(rows["mask"])
    files = [
        [name for name in found if name in listed or (name not in masks and is_image(root, name))]
        for found in files
    ]
    table = rows.assign(path=files).explode("path").dropna(subset="path").astype({"path": str})
    return Named(table, listed, [name for name in others if name not in masks and is_image(root, name)])


def _is_folder(file: File) -> bool:
    with suppress(OSError):  # such as a name that is too long
        return file.is_dir()
    return False


def _within(root: File, folders: set[str]) -> dict[str, list[str]]:
    if isinstance(root, Path):
        below = {folder: list_names(root / folder) for folder in folders}
        return {
            folder: [posixpath.normpath(f"{folder}/{name}") for name in names if not name.endswith("/")]
            for folder, names in below.items()
        }
    found: dict[str, list[str]] = {folder: [] for folder in folders}
    for name in list_names(root) if folders else []:  # once, since each listing reads a zip's whole index
        for folder in folders.intersection(above[:-1] for above in folders_above(name)):
            found[folder] += [] if name.endswith("/") else [name]
    return found


def _of_patients(ids: pd.DataFrame, root: File, names: list[str]) -> list[list[str]]:
    """Each row's files: by the topmost level whose names are most of the ids, or else by DICOM headers."""
    best: list[list[str]] = [[] for _ in ids.index]
    for by_name in _levels(root, names):
        for _, column in ids.items():
            files = _claimed(list(column), by_name)
            if sum(map(bool, files)) > len(files) / 2:
                return files
            best = max(best, files, key=lambda found: sum(map(bool, found)))
    return best


def _levels(root: File, names: list[str]) -> Iterator[dict[tuple[str, ...], list[str]]]:
    """For each level of the paths, and last for the headers, the files by the words of their name there."""
    paths = {name: [words for part in name.split("/") if (words := telling_words(part))] for name in names}

    def by(words: Callable[[str], tuple[str, ...]]) -> dict[tuple[str, ...], list[str]]:
        found = defaultdict(list)
        for name in names:
            found[words(name)].append(name)
        return found

    for level in range(max(map(len, paths.values()), default=0)):
        yield by(lambda name: paths[name][level] if level < len(paths[name]) else ())  # noqa: B023
    yield by(lambda name: () if is_flat(name) else tuple(words_of(read_header(root / name).patient)))


def _claimed(ids: list[str], by_name: dict[tuple[str, ...], list[str]]) -> list[list[str]]:
    """A name is an id, perhaps with words after it. An id that is spelt just so wins over a similar one."""
    exact, similar = defaultdict(list), defaultdict(list)
    for row, text in enumerate(ids):
        if words := telling_words(text):
            exact[words].append(row)
            similar[id_key("_".join(words))].append(row)
    files: list[list[str]] = [[] for _ in ids]
    for words, names in by_name.items():
        starts = [words[:end] for end in range(len(words), 0, -1) if _may_end_id(words, end)]
        claims = [exact.get(start) for start in starts] + [similar.get(id_key("_".join(s))) for s in starts]
        for row in next(filter(None, claims), []):
            files[row] += names
    return [sorted(found) for found in files]


def _may_end_id(words: tuple[str, ...], end: int) -> bool:
    """After a name without a digit, only a sequence may follow: Li Na is not Li."""
    if end == len(words):
        return True
    if re.search(r"\d", "".join(words[:end])):
        return not MORE_OF_ID.fullmatch(words[end])
    return bool(VIEWS.fullmatch(words[end].casefold()))
