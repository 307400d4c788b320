"""What a stage's plan notices: code, libraries, and changes while the stage runs."""

import json
import re
from pathlib import Path

import pytest
import yaml
from studies import FRESH, call, set_params, stages_run

from tumorbench import paths
from tumorbench.scaffold import init

ROOT = Path(__file__).parents[2]
STAGES = yaml.safe_load((ROOT / "dvc.yaml").read_text())["stages"]


@pytest.fixture
def study(tmp_path):
    init(tmp_path / "study")
    return tmp_path / "study"


def plans(study, environment=None):
    call(study, "python", "-m", "stages.plan", environment=environment)
    return {file.stem: json.loads(file.read_text()) for file in (study / paths.PLANS).iterdir()}


def changed(before, after):
    return {stage for stage in before if before[stage] != after[stage]}


def append(file, text):
    with file.open("a") as stream:
        stream.write(text)


def test_each_stage_has_one_script_and_depends_on_its_plan():
    assert {file.stem for file in (ROOT / "stages").glob("*.py")} == {"__init__", *STAGES}
    for name in STAGES.keys() - {"plan"}:
        assert str(paths.plan(name)) in STAGES[name].get("do", STAGES[name])["deps"]


def test_an_edit_reaches_the_stages_that_use_the_file_and_no_others(study):
    before = plans(study)
    for name, expected in {
        "training/cluster.py": set(),
        "training/tuning.py": {"tune"},
        "settings/recipes.py": {"select"},
        "models/families/lesion.py": {"select"},  # which passes it on to that family's models
        "report/templates/summary.html": {"compare"},
        "review/templates/review.js": {"review"},
        "evaluation/templates/model_card.md": {"evaluate", "ensemble"},
        "sources/named/brisc.py": {"fetch", "audit", "external"},
        "paper/templates/results.tex": {"compare"},
        "splitting/assign.py": {"split"},
    }.items():
        append(study / "src/tumorbench" / name, "# edited\n")
        after = plans(study)
        assert changed(before, after) == expected, name
        before = after


@pytest.mark.parametrize(
    "line", ["import tumorbench.mine", "from tumorbench import mine", "def f():\n    from ..mine import x"]
)
def test_a_new_import_needs_no_declaring(study, line):
    (study / "src/tumorbench/mine.py").write_text("x = 1\n")
    append(study / "src/tumorbench/training/paste.py", f"{line}\n")
    before = plans(study)
    append(study / "src/tumorbench/mine.py", "x = 2\n")
    assert "train" in changed(before, plans(study))


def test_another_version_of_a_library_reruns_the_stages_that_import_it(study, tmp_path):
    def with_version(name):
        record = tmp_path / name / f"{name}-99.dist-info"
        record.mkdir(parents=True)
        (record / "METADATA").write_text(f"Name: {name}\nVersion: 99\n")
        return FRESH | {"PYTHONPATH": str(record.parent)}

    before = plans(study)
    assert changed(before, plans(study, with_version("plotly"))) == {"compare"}
    assert "train" in changed(before, plans(study, with_version("torch")))
    call(study, "dvc", "repro", "fetch")
    assert "fetch" in stages_run(call(study, "dvc", "repro", "fetch", environment=with_version("pillow")))


def test_a_stage_is_not_done_if_its_code_changed_while_it_ran(study):
    def recorded():
        return yaml.safe_load((study / "dvc.lock").read_text())["stages"]["fetch"]

    before, victim = recorded(), study / "src/tumorbench/datasets/bundle.py"
    append(victim, '\nwith open(__file__, "a") as file:\n    file.write("# edited meanwhile\\n")\n')
    output = call(study, "dvc", "repro", "fetch", succeeds=False)
    assert "changed while the pipeline ran" in output and "datasets/bundle.py" in output
    assert recorded() == before


def test_the_guide_to_adding_a_family_and_a_dataset_works_as_written(study):
    examples = re.findall(r"```python\n# (\S+)\n(.*?)```", (ROOT / "CONTRIBUTING.md").read_text(), re.DOTALL)
    for name, code in examples:
        (study / name).write_text(code)
    assert [Path(name).stem for name, _ in examples] == ["small", "clinic"]
    set_params(study, models=["small"], train={"epochs": 1})
    call(study, "dvc", "repro")
    assert list(json.loads((study / "metrics/models.json").read_text())) == ["small"]
    set_params(study, dataset="clinic")
    assert "(about 90 MB) will be downloaded" in call(study, "python", "-m", "stages.plan")
