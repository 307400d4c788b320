"""The user's own files that a setting names, wherever they lie."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path

from tumorbench import paths
from tumorbench.datasets.contents import NOTES
from tumorbench.datasets.finding import input_files
from tumorbench.errors import UserError, refuse
from tumorbench.files import digest
from tumorbench.records import Record


class Input(Record):
    setting: str
    value: str
    state: str | None = None  # changes whenever a file does. None if the value is a name, not a path
    alone: bool = False  # a table whose rows name files that are not read

    @classmethod
    def of(cls, setting: str, value: str, names: list[str], alone: bool = False) -> "Input":
        """`names` are the values that are not paths."""
        if value in names:
            return cls(setting=setting, value=value)
        path = paths.of_user(value)
        if not path.exists():
            others = f" Other values: {', '.join(names)}." if names else ""
            raise UserError(
                f"{setting}={value}: there is no such file or folder (looked in {paths.WORKSPACE}).{others}"
            )
        files = [path] if alone else input_files(path)
        refuse(
            f"Git has or would take these files of {setting}={value}, and it is often shared. "
            "Move them into data/ or out of the study, and take them out of Git and its history",
            _exposed(files),
        )
        return cls(setting=setting, value=value, state=_state(files), alone=alone)

    @property
    def path(self) -> Path | None:
        return paths.of_user(self.value) if self.state else None

    @property
    def place(self) -> str:
        """Its path, or else its name."""
        return str(self.path or self.value)

    def verify(self) -> None:
        if self.path and _state([self.path] if self.alone else input_files(self.path)) != self.state:
            raise UserError(f"{self.setting}={self.value} changed while it was being read. Run this again.")


def _exposed(files: list[Path]) -> list[str]:
    """Those that lie in the study, where Git tracks them or does not ignore them. Notes do no harm."""
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    listed = subprocess.run(command, cwd=paths.WORKSPACE, capture_output=True).stdout  # empty without Git
    visible = {
        _identity(paths.WORKSPACE / name): name
        for name in os.fsdecode(listed).split("\0")
        if name and not name.lower().endswith(NOTES)
    }
    return sorted(visible[key] for key in visible.keys() & map(_identity, files) if key)


def _identity(file: Path) -> tuple[int, int] | None:
    """The same for every path to one file."""
    with suppress(OSError):
        status = file.stat()
        return status.st_dev, status.st_ino
    return None


def _state(files: list[Path]) -> str:
    """As in Git and DVC, a file's inode, size and times stand for its content. Links are followed."""
    found = []
    for file in files:
        with suppress(OSError):  # reading the data names the missing ones
            status = file.stat()
            name = os.path.relpath(file, paths.WORKSPACE)
            found.append((name, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    return digest(found)
