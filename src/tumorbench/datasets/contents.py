"""What a folder or zip holds: images, tables, and what has to be left out."""

from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path

from tumorbench.datasets.listing import is_zip, list_names, open_zip
from tumorbench.datasets.manifest import MANIFEST_NAMES
from tumorbench.datasets.tables import TABLES
from tumorbench.errors import UserError, warn
from tumorbench.formats.header import Header
from tumorbench.formats.images import File, is_flat, is_image, read_header
from tumorbench.threads import read_ahead

NOTES = (".txt", ".md", ".json", ".yaml", ".yml", "license", "licence", "readme")
MANY_HEADERS, AT_ONCE = 4000, 250  # so many repay starting processes, which are handed so many at a time

LeftOut = dict[str, list[str]]  # the reason -> the files


@dataclass(frozen=True)
class Contents:
    """Sorted names, relative to `root`."""

    root: File
    images: list[str] = field(default_factory=list)
    others: list[str] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)

    @property
    def tables(self) -> list[str]:
        return [name for name in self.others if is_table(name)]

    @property
    def strays(self) -> list[str]:
        return [name for name in self.others if not name.lower().endswith((*NOTES, *TABLES))]


def is_table(name: str) -> bool:
    """A .txt file is mostly a note, so only a manifest's name makes it a table."""
    return name.lower().endswith(TABLES) or name.lower().rpartition("/")[2] in MANIFEST_NAMES


def survey(root: File) -> Contents:
    """List a folder or zip. If it holds no images but one zip, list that."""
    names = defaultdict(list)
    for name in list_names(root):
        names["folders" if name.endswith("/") else "images" if is_image(root, name) else "others"].append(
            name
        )
    inner = [name for name in names["others"] if is_zip(name)]
    if (
        not names["images"] and len(inner) == 1 and str(root).lower().count(".zip") < 3
    ):  # a zip can hold itself
        return survey(open_zip(root / inner[0]))
    return Contents(root, **names)


def require_images(contents: Contents) -> None:
    if not contents.images:
        warn(f"In {contents.root}, no image of a known format", contents.strays)
        if any(map(is_zip, contents.strays)):
            raise UserError(f"{contents.root} holds several zips, and no images. Unpack them.")
        raise UserError(f"{contents.root} holds no JPEG, PNG, TIFF, BMP, WebP, GIF, DICOM or NIfTI images.")


def read_headers(
    root: File, names: list[str], processes: bool = False, stacked: Container[str] = ()
) -> dict[str, Header]:
    """A picture's is left blank, unless it is among `stacked`, and so may be a slice of a scan.

    `processes` allows them. A user's own script may not bear being imported by one.
    """
    wanted = [name for name in names if name in stacked or not is_flat(name)]
    parts = [wanted[start : start + AT_ONCE] for start in range(0, len(wanted), AT_ONCE)]
    read = partial(_read_each, root)
    apart = (
        processes and len(wanted) >= MANY_HEADERS and isinstance(root, Path)
    )  # a zip cannot be handed over
    found = chain.from_iterable(read_ahead(read, parts, processes=True) if apart else map(read, parts))
    return dict.fromkeys(names, Header()) | dict(zip(wanted, found, strict=True))


def _read_each(root: File, names: list[str]) -> list[Header]:
    return [read_header(root / name) for name in names]


def scan_headers(headers: dict[str, Header], root: File, left_out: LeftOut) -> dict[str, Header]:
    """The headers of those files that are scans. The others join `left_out`."""
    scans, others = {}, defaultdict(list)
    for name, header in headers.items():
        if header.not_a_scan:
            others[header.not_a_scan].append(name)
        else:
            scans[name] = header
    left_out |= others
    if not scans:
        raise UserError(f"{root} holds no scan, only files that are {' or '.join(others)}.")
    return scans


def note_left_out(left_out: LeftOut) -> None:
    for reason, names in left_out.items():
        warn(f"Left out, as {reason}", names)
