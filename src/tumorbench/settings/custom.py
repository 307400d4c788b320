"""The user's own models: a network or a table of predictions in `custom/`, named after its file."""

import re
from pathlib import Path

from tumorbench import paths
from tumorbench.datasets.tables import TABLES
from tumorbench.errors import UserError

NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]*")  # it becomes part of a stage's name, and of its command


def custom_files() -> dict[str, Path]:
    """By name. A queued experiment has its own copy of the tracked files, and reads the others in place."""
    files = {
        file.name: file
        for folder in (paths.WORKSPACE / paths.CUSTOM, paths.CUSTOM)
        for file in sorted(folder.glob("[!._~]*"))
        if file.suffix == ".py" or file.suffix.lower() in TABLES
    }
    by_name: dict[str, Path] = {}
    for file in files.values():
        if (first := by_name.setdefault(file.stem, file)) != file:
            raise UserError(f"{first} and {file} would both be the model {file.stem}. Rename one.")
    return by_name


def is_table(file: Path | None) -> bool:
    return file is not None and file.suffix != ".py"
