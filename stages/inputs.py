"""Make the user's files DVC dependencies, wherever they lie.

A dependency's path is fixed in dvc.yaml, so each setting that can name a file has a link in artifacts/links.
"""

import os
import shutil
from itertools import islice
from pathlib import Path

from stages.common import ARTIFACTS, WORKSPACE, emptied
from tumorbench.errors import UserError
from tumorbench.settings.study import existing

LINKS = ARTIFACTS / "links"
NAMES = ("none", "phantom", "kaggle", "mendeley", "figshare", "brisc")


def local_path(setting: str, value: str) -> Path | None:
    """The file or folder that a setting names, if it does not name a download or nothing."""
    names = {"source": NAMES[:1]}.get(setting, NAMES)
    if value in names:
        return None
    return existing(value, WORKSPACE, setting, f"Other values: {', '.join(names)}.")


def link(name: str, target: Path | None) -> None:
    """Point the link `name` at a file, a folder, everything that a manifest lists, or nothing."""
    place = LINKS / name
    LINKS.mkdir(parents=True, exist_ok=True)
    if place.is_dir() and not place.is_symlink():
        shutil.rmtree(place)
    place.unlink(missing_ok=True)
    if target is None:
        place.write_text("none\n")
        return
    from tumorbench.data.layout import input_files
    from tumorbench.data.listing import list_names

    manifest = target / "manifest.csv" if target.is_dir() else target
    if manifest.is_file() and len(files := input_files(manifest)) > 1:
        return _link_listed(place, files)
    folders = [target / name for name in list_names(target) if name.endswith("/")] if target.is_dir() else []
    if linked := [str(folder) for folder in folders if folder.is_symlink()]:
        raise UserError(
            "DVC cannot see changes behind a linked subfolder, so results could go stale: "
            f"{', '.join(linked)}. Use real folders, links to single files, or a manifest."
        )
    _point(place, target)


def _link_listed(place: Path, files: list[Path]) -> None:
    """Link a manifest's folder if it holds the listed files and little else, and otherwise each file.

    The folder is better: DVC stops at a link whose file has been deleted.
    """
    folder = files[0].parent
    real, most = folder.resolve(), 2 * len(files) + 100
    holds_all = all(file.resolve().is_relative_to(real) for file in files)
    if holds_all and not WORKSPACE.is_relative_to(real) and not any(islice(real.rglob("*"), most, None)):
        return _point(place, folder)
    emptied(place)
    for number, file in enumerate(files):
        if file.exists():  # reading the manifest names the missing ones
            _point(place / str(number), file)


def _point(place: Path, target: Path) -> None:
    """What a setting names relative to the study is linked relatively, so that the study can be moved."""
    real = target.resolve()
    place.symlink_to(
        os.path.relpath(real, place.parent.resolve()) if target.is_relative_to(WORKSPACE) else real
    )
