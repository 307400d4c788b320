"""Writing files so that none is ever seen half-written, and telling when their content has changed."""

import hashlib
import json
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

# The .gitignore of a folder that a command wrote. It also keeps that folder from being read as data.
LOCAL_ONLY = "# Written by tumorbench: this folder holds file names, patient ids or scans.\n*\n"


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yield a scratch path for a file or a new folder, which becomes `target` if the block succeeds.

    The scratch name is always the same, so the next attempt clears what a killed one left behind.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".partial-{target.name}")
    remove(scratch)
    try:
        yield scratch
        scratch.replace(target)
    finally:
        remove(scratch)


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)


def emptied(folder: Path) -> Path:
    remove(folder)
    folder.mkdir(parents=True)
    return folder


def write_json(path: Path, content: Mapping[str, Any] | float | str) -> None:
    """Write strict JSON: an undefined figure must be None, never NaN."""
    with atomic(path) as scratch:
        text = json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False)
        scratch.write_text(text + "\n", encoding="utf-8")


def sha256(file: Any) -> str:
    """The checksum of a file, on disk or in a zip."""
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def digest(*parts: object) -> str:
    """A short name that changes with any of `parts`."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def spreadsheet_text(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would otherwise run as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def markdown_text(text: str) -> str:
    """A user's text, with nothing left that Markdown would act on."""
    return re.sub(r"([\\`*_\[\]<>|#&!~@$])", r"\\\1", " ".join(text.split()))


def plain_text(cell: str) -> str:
    """The inverse of `spreadsheet_text`."""
    return re.sub(r"^'(?=\s*[=+\-@])", "", cell)


def write_csv(path: Path, table: Any, **options: Any) -> None:
    """Write a pandas table that holds a user's text."""
    safe = table.map(lambda cell: spreadsheet_text(cell) if isinstance(cell, str) else cell)
    with atomic(path) as scratch:
        safe.rename(columns=spreadsheet_text).to_csv(
            scratch, index=False, lineterminator="\n", errors="replace", **options
        )
