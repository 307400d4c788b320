"""What a folder or zip holds: images, tables, and what has to be left out."""

from collections import defaultdict
from dataclasses import dataclass, field

from tumorbench.datasets.listing import is_zip, list_names, open_zip
from tumorbench.datasets.manifest import MANIFEST_NAMES
from tumorbench.datasets.tables import TABLES
from tumorbench.formats.images import File, is_image

NOTES = (".txt", ".md", ".json", ".yaml", ".yml", "license", "licence", "readme")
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
