"""A stage that imports code without depending on it would keep a stale result."""

import ast
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[2]
STAGES = yaml.safe_load((ROOT / "dvc.yaml").read_text())["stages"]
# Plumbing, and code that only checks settings or finds a device: no result depends on it.
NEUTRAL = ("stages/machine.py", "stages/inputs.py", "src/tumorbench/errors.py", "src/tumorbench/files.py")


def imported(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.ImportFrom) and node.module.startswith(("tumorbench", "stages")):
            base = (ROOT / "src" if node.module.startswith("tumorbench") else ROOT) / node.module.replace(
                ".", "/"
            )
            for candidate in (base.with_suffix(".py"), *(base / f"{alias.name}.py" for alias in node.names)):
                if candidate.exists():
                    yield candidate


def code_of(stage):
    found, waiting = set(), [ROOT / "stages" / f"{stage}.py"]
    while waiting:
        file = waiting.pop()
        name = file.relative_to(ROOT).as_posix()
        if name not in found and name not in NEUTRAL:
            found.add(name)
            waiting += imported(file)
    return found


def dependencies(stage):
    return STAGES[stage].get("do", STAGES[stage])["deps"]


@pytest.mark.parametrize("stage", STAGES)
def test_a_stage_depends_on_all_the_code_that_it_imports(stage):
    assert {name for name in code_of(stage) if not name.startswith(tuple(dependencies(stage)))} == set()


def test_training_depends_on_no_code_that_comes_after_it():
    later = ("evaluation", "explain", "report", "recipes")
    assert not [name for name in dependencies("train") if any(part in name for part in later)]
