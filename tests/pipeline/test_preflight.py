"""A study that cannot finish says so in its first seconds."""

import re
import shlex

import pytest
from studies import FRESH, call, models_trained, set_params, stages_run

from tumorbench.scaffold import init


@pytest.fixture
def study(tmp_path):
    init(tmp_path / "study")
    return tmp_path / "study"


def test_every_failing_model_is_named_at_once_and_the_lines_to_paste_work(study, tmp_path):
    no_weights = FRESH | {"HF_HUB_CACHE": str(tmp_path / "empty")}
    arch = {"hybrid": {"size": 512}, "vit": {"weights": "data/absent.safetensors"}}
    set_params(study, dataset="kaggle", models=["eva02", "cnn", "deit", "hybrid", "vit"], arch=arch)
    output = call(study, "dvc", "repro", succeeds=False, environment=no_weights)
    assert stages_run(output) == ["plan", "select"] and "Traceback" not in output
    assert re.findall(r"^  (\w+): ", output, re.MULTILINE) == ["eva02", "deit", "hybrid", "vit"]
    assert "on the CPU" in output or "on cuda" in output or "on mps" in output
    assert re.search(r"Figshare.*\(880 MB\) will be downloaded.*reference=none", output)

    without, from_scratch = (
        shlex.split(line) for line in re.findall(r"^  (dvc exp run .*)", output, re.MULTILINE)
    )
    assert "Trying cnn on" in call(study, *without, "select", environment=no_weights)
    set_params(study, models=["eva02", "deit"])
    assert "Trying eva02, deit on" in call(study, *from_scratch, "select", environment=no_weights)


def test_a_model_that_breaks_at_one_of_its_sizes_is_found(study):
    with (study / "src/tumorbench/models/families/hybrid.py").open("a") as file:
        file.write("whole = Model.features\n")
        file.write("Model.features = lambda m, x: whole(m, x) if x.shape[-1] != 48 else 1 / 0\n")
    set_params(study, train={"start_scale": 0.5}, models=["hybrid"])
    assert "does not run at 48 px" in call(study, "dvc", "repro", succeeds=False)


def test_a_later_models_setting_that_the_data_rules_out_stops_the_first_training(study):
    set_params(study, models=["vit", "lesion"], arch={"lesion": {"brightness": 2}})
    output = call(study, "dvc", "repro", succeeds=False)
    assert "On data with masks, lesion would ignore" in output and "arch.lesion.brightness" in output
    assert not models_trained(output)
