"""See a folder and a zip alike: as a root, and the names below it. Archives are never unpacked."""

import os
import posixpath
import shutil
import tempfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from tumorbench.errors import UserError, refuse
from tumorbench.files import LOCAL_ONLY
from tumorbench.formats.images import File

MAX_UNPACKED_BYTES = 20 * 10**9
READ_ERRORS = (OSError, EOFError, NotImplementedError, zipfile.BadZipFile, zlib.error)
SYSTEM_NAMES = {
    "__macosx",
    "thumbs.db",
    "desktop.ini",
    "dicomdir",
    "@eadir",
    "$recycle.bin",
    "system volume information",
    "lost+found",
}


def is_zip(name: str) -> bool:
    return name.lower().endswith(".zip")


def open_root(path: Path) -> File:
    """A folder as it is, or the top of a zip."""
    if path.is_dir():
        return path
    if not path.exists():
        raise UserError(f"{path} does not exist. Give a folder, a zip or a manifest CSV.")
    return open_zip(path)


def open_zip(file: File) -> zipfile.Path:
    """The top of a zip, which may itself lie in a zip."""
    try:
        archive = zipfile.ZipFile(file if isinstance(file, Path) else _spool(file))
    except READ_ERRORS as error:
        raise UserError(
            f"{file} cannot be opened as a zip ({error}). Give a folder, a complete zip or a manifest CSV."
        ) from error
    archive.filename = str(file)
    for entry in archive.infolist():  # Windows PowerShell writes backslashes
        entry.filename = entry.filename.replace("\\", "/").removeprefix("./")
    archive.NameToInfo = {entry.filename: entry for entry in archive.infolist()}
    _check_entries(file, archive.infolist())
    return zipfile.Path(archive)


def list_names(root: File) -> list[str]:
    """Every file and folder below `root`, sorted, except hidden ones and our outputs. Folders end in /."""
    if isinstance(root, Path):
        try:
            return sorted(_walk(root, "", frozenset()))
        except OSError as error:
            raise UserError(f"{error.filename} cannot be listed: {error.strerror}.") from error
    # One pass over the index: zipfile.Path.iterdir makes one for every folder.
    names = (name.removeprefix(root.at) for name in root.root.namelist() if name.startswith(root.at))
    return sorted(name for name in names if name and not any(map(_is_hidden, name.split("/"))))


def shared_folder(names: list[str]) -> str:
    """The folder that wraps all of `names`, with a final slash, or ""."""
    folder = posixpath.commonprefix(names).rpartition("/")[0]
    return folder and f"{folder}/"


def folders_above(name: str) -> Iterator[str]:
    while name := posixpath.dirname(name.rstrip("/")):
        yield f"{name}/"


def _is_hidden(part: str) -> bool:
    return part.startswith((".", "~$")) or part.lower() in SYSTEM_NAMES


def _is_our_output(folder: Path) -> bool:
    marker = folder / ".gitignore"
    return marker.is_file() and marker.read_bytes().startswith(LOCAL_ONLY.encode())


def _walk(folder: Path, prefix: str, above: frozenset[Path]) -> Iterator[str]:
    real = folder.resolve()
    if real in above:  # a link back to a parent
        return
    for child in list(os.scandir(folder)):
        if _is_hidden(child.name):
            continue
        if not child.is_dir():
            yield prefix + child.name
        elif not _is_our_output(folder / child.name):
            yield f"{prefix}{child.name}/"
            yield from _walk(folder / child.name, f"{prefix}{child.name}/", above | {real})


def _spool(file: zipfile.Path) -> IO[bytes]:
    """Copy an inner zip to a nameless temporary file, since a compressed stream is slow to seek in."""
    copy = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as the archive that reads it)
    with file.open("rb") as stream:
        shutil.copyfileobj(stream, copy)
    return copy


def _check_entries(file: File, entries: list[zipfile.ZipInfo]) -> None:
    unpacked = sum(entry.file_size for entry in entries if entry.compress_type != zipfile.ZIP_STORED)
    if unpacked > MAX_UNPACKED_BYTES:
        raise UserError(
            f"{file} unpacks to {unpacked / 1e9:,.1f} GB, and the limit is {MAX_UNPACKED_BYTES / 1e9:g} GB. "
            "If you trust it, unpack it yourself and give the folder."
        )
    if any(entry.flag_bits & 1 for entry in entries):
        raise UserError(f"{file} needs a password. Unpack it yourself and give the folder.")
    counts = Counter(entry.filename for entry in entries if not entry.filename.endswith("/"))
    refuse(
        f"{file} has entries that are repeated or that point outside it. Zip the folder again",
        [name for name, count in counts.items() if count > 1 or name[:1] == "/" or ".." in name.split("/")],
    )
