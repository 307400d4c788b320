"""The code and libraries behind a result, found by following its imports.

A list that people keep by hand goes out of date without a sign. This one cannot.
"""

import ast
import sys
from collections.abc import Iterator
from functools import cache
from importlib import metadata
from importlib.util import resolve_name
from pathlib import Path

from tumorbench.errors import UserError, refuse
from tumorbench.files import sha256
from tumorbench.records import Record

PACKAGE = Path("src/tumorbench")
# Folders that a module loads by name, so that no import shows them.
LOADED_BY = {
    PACKAGE / "settings/resolve.py": PACKAGE / "models/families",
    PACKAGE / "sources/catalog.py": PACKAGE / "sources/named",
    PACKAGE / "evaluation/model_card.py": PACKAGE / "evaluation/templates",
    PACKAGE / "report/page.py": PACKAGE / "report/templates",
    PACKAGE / "paper/outputs.py": PACKAGE / "paper/templates",
    PACKAGE / "review/page.py": PACKAGE / "review/templates",
}
# It only carries jobs to other machines. As with the `compute` settings, no result depends on it.
TRANSPORT = PACKAGE / "training/cluster.py"


class Fingerprint(Record):
    code: dict[str, str]  # file -> checksum
    libraries: dict[str, str]  # distribution -> version
    python: str = "{}.{}".format(*sys.version_info)

    @classmethod
    def of(cls, entry_point: Path) -> "Fingerprint":
        files, waiting = {TRANSPORT}, [entry_point, *entry_point.parent.glob("__init__.py")]
        libraries: set[str] = set()
        while waiting:
            if (file := waiting.pop()) in files:
                continue
            files.add(file)
            if file in LOADED_BY:
                waiting += [found for found in LOADED_BY[file].glob("[!.]*") if found.is_file()]
            if file.suffix == ".py":
                own, others = _uses(file)
                waiting += own
                libraries |= others
        return cls(
            code={file.as_posix(): sha256(file) for file in sorted(files - {TRANSPORT})},
            libraries={name: _version(name) for name in sorted(libraries)},
        )

    def __or__(self, other: "Fingerprint") -> "Fingerprint":
        return Fingerprint(code=self.code | other.code, libraries=self.libraries | other.libraries)

    def verify(self) -> None:
        """Stop, so that DVC records no result under a fingerprint that did not make it."""
        edited = [
            name for name, due in self.code.items() if not Path(name).exists() or sha256(Path(name)) != due
        ]
        installed = {
            name: [one.version for one in metadata.distributions(name=name)] for name in self.libraries
        }
        edited += [name for name, due in self.libraries.items() if installed[name][:1] != [due]]
        refuse("These changed while the pipeline ran, so this stage is not done. Run it again", edited)


_distributions = cache(metadata.packages_distributions)
_version = cache(metadata.version)


@cache
def syntax_tree(file: Path) -> ast.Module:
    try:
        return ast.parse(file.read_bytes())
    except SyntaxError as error:
        line = f", line {error.lineno}" if error.lineno else ""
        raise UserError(f"{file}{line}: {error.msg}\n    {(error.text or '').strip()}".rstrip()) from error


@cache
def _uses(file: Path) -> tuple[set[Path], set[str]]:
    """The study's own files and the distributions that a file imports."""
    files, libraries = set(), set()
    for name in _imports(file):
        if own := set(_files_of(name)):
            files |= own
        else:
            libraries.update(_distributions().get(name.partition(".")[0], []))
    return files, libraries


def _imports(file: Path) -> list[str]:
    """Every dotted name that a file imports, at its top or inside a function."""
    names: list[str] = []
    for node in ast.walk(syntax_tree(file)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            package = ".".join(file.parent.parts).removeprefix("src.")
            if node.level > len(file.parent.parts):
                continue  # running the file says what is wrong
            module = resolve_name("." * node.level + (node.module or ""), package)
            names += [f"{module}.{alias.name}" for alias in node.names]
    return names


def _files_of(name: str) -> Iterator[Path]:
    """The study's own files that importing a dotted name runs: the module, and the packages above it."""
    for place in (Path("src"), Path()):
        for part in name.split("."):
            place /= part
            yield from (file for file in (place / "__init__.py", place.with_suffix(".py")) if file.is_file())
            if not place.is_dir():
                break
