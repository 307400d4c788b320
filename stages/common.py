"""What the stages share. It imports nothing heavy, so that a stage with nothing to do ends at once."""

import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tumorbench.errors import reported
from tumorbench.files import read_json, write_json

ARTIFACTS = Path("artifacts")
# The user's workspace, which a temporary or queued experiment is only a copy of.
WORKSPACE = Path(os.environ.get("DVC_ROOT", ".")).resolve()


def stage(main: Callable[..., None]) -> Callable[..., None]:
    """Run `main` with the command's arguments, if its module is the script."""
    if main.__module__ == "__main__":
        with reported():
            main(*sys.argv[1:])
    return main


def plan(name: str) -> dict[str, Any]:
    """The part of the settings that `select` resolved for one stage."""
    return read_json(ARTIFACTS / "plan" / f"{name}.json")


def selected(model: str) -> dict[str, Any]:
    """A model's resolved settings; empty if it is not selected."""
    return read_json(ARTIFACTS / "selected" / f"{model}.json")


def emptied(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def skip(folder: Path) -> None:
    """Stand in for the output folder of a model that is not selected."""
    write_json(emptied(folder) / "not-selected.json", {})
