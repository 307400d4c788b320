"""Writing and reading stored files: never half-written, and always with a format version."""

import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tumorbench.errors import UserError


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yield a scratch path for a file or a new folder, which becomes `target` if the block succeeds."""
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".partial-{os.getpid()}-{target.name}")
    shutil.rmtree(scratch, ignore_errors=True)  # a killed process may have had this id
    try:
        yield scratch
        scratch.replace(target)
    finally:
        if scratch.is_dir():
            shutil.rmtree(scratch)
        scratch.unlink(missing_ok=True)


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    """Write strict JSON: an undefined figure must be None, never NaN."""
    with atomic(path) as scratch:
        text = json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False)
        scratch.write_text(text + "\n", encoding="utf-8")


def read_json(path: Path, version: int | None = None) -> dict[str, Any]:
    """Read a JSON object. With `version`, refuse one whose `format` is any other."""
    content: dict[str, Any] = json.loads(path.read_text(encoding="utf-8"))
    if version is not None and content.get("format") != version:
        raise UserError(
            f"{path} has format version {content.get('format')}, and this tumorbench reads version "
            f"{version}. If a newer release wrote it, upgrade tumorbench."
        )
    return content


def spreadsheet_text(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would otherwise run as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
