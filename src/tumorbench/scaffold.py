"""Make a new study from the installed package."""

import shutil
import subprocess
from pathlib import Path

import yaml

from tumorbench.errors import UserError

PACKAGE = Path(__file__).parent
FILES = (
    "dvc.yaml",
    "params.yaml",
    ".gitignore",
    ".dvcignore",
    "data/README.md",
    "custom/mynet.py",
)
FOLDERS = ("stages", "templates")


def _run(folder: Path, *command: str) -> None:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise UserError(f"`{' '.join(command)}` failed in {folder}:\n{done.stderr.strip()}")


def _first_lock(lock: Path) -> str:
    """The least that spares a new study DVC's warning about each output without a hash.

    DVC rewrites the whole lock after every stage, which takes most of a second if every entry is complete.
    """
    content = yaml.safe_load(lock.read_text("utf-8"))
    for name, stage in content["stages"].items():
        outputs = [{key: output[key] for key in ("path", "hash", "md5")} for output in stage["outs"]]
        content["stages"][name] = {"cmd": stage["cmd"], "outs": outputs}
    return yaml.safe_dump(content, sort_keys=False)


def init(folder: Path) -> bool:
    """Copy the pipeline and the library that it runs, so that DVC tracks both with the results.

    Returns whether the first commit was made, which needs a Git identity.
    """
    if folder.exists() and any(folder.iterdir()):
        raise UserError(f"{folder} is not empty. Name a new folder.")
    # A wheel carries the pipeline inside the package; an editable install has it in the checkout.
    study = PACKAGE / "_study" if (PACKAGE / "_study").exists() else PACKAGE.parents[1]
    skipped = shutil.ignore_patterns("__pycache__", "_study")
    shutil.copytree(PACKAGE, folder / "src" / "tumorbench", ignore=skipped)
    for name in FOLDERS:
        shutil.copytree(study / name, folder / name, ignore=skipped)
    shutil.copyfile(PACKAGE / "study_readme.md", folder / "README.md")
    for name in FILES:
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.copyfile(study / name, folder / name)
    (folder / "dvc.lock").write_text(_first_lock(study / "dvc.lock"), "utf-8")
    (folder / "data.dvc").write_text("outs:\n- path: data\n  cache: false\n  hash: md5\n")

    _run(folder, "git", "init")
    (folder / ".dvc").mkdir()
    (folder / ".dvc" / "config").write_text("[core]\n    analytics = false\n    check_update = false\n")
    (folder / ".dvc" / ".gitignore").write_text("/config.local\n/tmp\n/cache\n")
    _run(folder, "git", "add", "--all")
    commit = ["git", "commit", "--message", "Start a tumorbench study"]
    return subprocess.run(commit, cwd=folder, capture_output=True).returncode == 0
