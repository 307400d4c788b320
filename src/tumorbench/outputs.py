"""Where commands may write: never over a user's file, into the data that they read, or into Git."""

from pathlib import Path

from tumorbench.errors import UserError
from tumorbench.files import LOCAL_ONLY, digest, sha256


def check_folder(folder: Path, option: str, inputs: list[Path], replaces_own: bool = False) -> None:
    """It has to be new or empty or, with `replaces_own`, exactly as `seal` left it."""
    for path in _folders_read(inputs):
        if folder.resolve().is_relative_to(path.resolve()):
            raise UserError(
                f"{folder} lies inside {path}, which is only read. Name another folder with {option}."
            )
    if folder.exists() and any(folder.iterdir()):
        marker = folder / ".gitignore"
        if not (replaces_own and marker.is_file() and marker.read_bytes() == _seal(folder).encode()):
            raise UserError(f"{folder} holds files that would be lost. Name a new folder with {option}.")


def check_file(file: Path, suffix: str) -> None:
    if file.suffix.lower() != suffix:
        raise UserError(f"{file} must end in {suffix}.")
    if file.exists() or file.is_symlink():
        raise UserError(f"{file} exists already. Name a new file, or delete that one.")


def _folders_read(inputs: list[Path]) -> set[Path]:
    """Those that are named, and those in which a manifest's images lie, apart from the current one."""
    from tumorbench.datasets.finding import input_files
    from tumorbench.datasets.manifest import is_manifest

    listed = {file.parent for path in inputs if is_manifest(path) for file in input_files(path)[1:]}
    return {path for path in inputs if path.is_dir()} | {
        path for path in listed if not Path.cwd().is_relative_to(path.resolve())
    }


def keep_out_of_git(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / ".gitignore").write_text(LOCAL_ONLY)


def seal(folder: Path) -> None:
    """Let the same command replace these files, for as long as nobody has changed them."""
    (folder / ".gitignore").write_text(_seal(folder))


def _seal(folder: Path) -> str:
    files = sorted(file for file in folder.iterdir() if file.name != ".gitignore")
    return f"{LOCAL_ONLY}# {digest([(file.name, file.is_file() and sha256(file)) for file in files])}\n"
