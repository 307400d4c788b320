"""Replace the files of the last run in a folder where people also write."""

import json
from pathlib import Path

from tumorbench.errors import warn
from tumorbench.files import atomic, sha256, write_json

WRITTEN, EDITED = ".written.json", "edited"


def replace_files(folder: Path, files: dict[str, bytes]) -> None:
    """One that is not as it was written moves into `edited/`. Files of other names stay."""
    record = folder / WRITTEN
    written = json.loads(record.read_bytes()) if record.exists() else {}
    moved = []
    for name in {*written, *files}:
        if (file := folder / name).is_file() and not file.is_symlink():
            if (checksum := sha256(file)) == written.get(name) or file.read_bytes() == files.get(name):
                file.unlink()
            else:
                (folder / EDITED).mkdir(exist_ok=True)
                moved.append(str(file.replace(folder / EDITED / f"{file.stem}-{checksum[:8]}{file.suffix}")))
    for name, content in files.items():
        with atomic(folder / name) as scratch:
            scratch.write_bytes(content)
    write_json(record, {name: sha256(folder / name) for name in files})
    warn("These files had been edited, and are kept as", sorted(moved))
