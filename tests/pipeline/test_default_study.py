"""The default study, as a DVC user meets it. The tests share one study, and each starts from its commit."""

import json
import re
from pathlib import Path

import pytest
import yaml
from studies import call, commit, models_trained, read, stages_run

from tumorbench.scaffold import init
from tumorbench.settings.resolve import BUILT_IN

SIX = {"vit", "deit", "swin", "beit", "eva02", "hybrid"}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("default") / "study"
    init(folder)
    output = call(folder, "dvc", "repro")
    commit(folder)
    return folder, output


@pytest.fixture
def study(finished):
    folder, _ = finished
    if call(folder, "git", "status", "--porcelain"):
        call(folder, "git", "checkout", ".")
        call(folder, "dvc", "checkout", "--force")
    return folder


def test_repro_trains_six_models_well_above_chance(finished):
    folder, output = finished
    models = read(folder, "metrics/models.json")
    assert models_trained(output) == set(models) == SIX
    assert min(model["accuracy_low"] for model in models.values()) > 0.5
    assert read(folder, "metrics/summary.json")["leaked_share"] == 0
    for name in ("metrics/summary.json", "plots/report.html", "artifacts/train/vit-42.md"):
        assert "synthetic" in (folder / name).read_text().lower()
    assert not re.search(
        r"\.(png|safetensors|npy|zip)$|^plots/report", call(folder, "git", "ls-files"), re.MULTILINE
    )


def fits_a_terminal(text):
    return len(text.splitlines()) <= 50 and max(map(len, text.splitlines())) <= 160


def test_metrics_show_fits_a_terminal_and_names_the_models(study):
    shown = call(study, "dvc", "metrics", "show")
    assert fits_a_terminal(shown) and all(f"accuracy/{name}.json" in shown for name in SIX)


def test_the_lock_of_a_new_study_knows_every_built_in_model():
    """Or else `dvc exp run` would start with a warning for each of their outputs."""
    stages = yaml.safe_load((Path(__file__).parents[2] / "dvc.lock").read_text())["stages"]
    assert {f"train@{name}-42" for name in (*BUILT_IN, "ensemble", "mynet")} <= stages.keys()


def test_a_second_repro_only_looks(study):
    assert stages_run(call(study, "dvc", "repro")) == ["plan"]


def test_plots_show_draws_intervals(study):
    call(study, "dvc", "plots", "show")
    charts = json.loads(call(study, "dvc", "plots", "show", "--json"))["data"]
    accuracy = json.dumps(next(chart for name, chart in charts.items() if "accuracy.csv" in name))
    assert (study / "dvc_plots" / "index.html").exists() and len(charts) >= 6
    assert len(list((study / "dvc_plots").glob("*/*.svg"))) == 7
    assert '"rule"' in accuracy and '"low"' in accuracy and all(model in accuracy for model in SIX)


def test_editing_a_chart_reruns_only_compare(study):
    with (study / "src/tumorbench/report/charts.py").open("a") as file:
        file.write("# edited\n")
    assert stages_run(call(study, "dvc", "repro")) == ["plan", "compare"]


def test_editing_a_family_retrains_it_alone_and_cluster_and_tuning_code_retrain_nothing(study):
    for name in (
        "models/families/hybrid.py",
        "models/families/cnn.py",
        "training/cluster.py",
        "training/tuning.py",
    ):
        with (study / "src/tumorbench" / name).open("a") as file:
            file.write("# edited\n")
    assert models_trained(call(study, "dvc", "repro", "train")) == {"hybrid"}


def test_a_mistyped_setting_stops_before_any_download(study):
    output = call(study, "dvc", "exp", "run", "-S", "dataset=kaggle", "-S", "model=swim", succeeds=False)
    assert (
        stages_run(output) == ["plan", "select"]
        and "Did you mean swin" in output
        and "Traceback" not in output
    )


def test_one_model_then_another_then_all_again(study):
    assert models_trained(call(study, "dvc", "exp", "run", "-n", "only-swin", "-S", "model=swin")) == set()
    assert set(read(study, "metrics/models.json")) == {"swin"}
    call(study, "dvc", "exp", "run", "-n", "only-vit", "-S", "model=vit")
    diff = json.loads(call(study, "dvc", "metrics", "diff", "only-swin", "only-vit", "--json", "--all"))
    summary = diff["metrics/summary.json"]
    assert (summary["best_model"]["old"], summary["best_model"]["new"]) == ("swin", "vit")
    assert summary["accuracy"]["diff"] == pytest.approx(
        summary["accuracy"]["new"] - summary["accuracy"]["old"]
    )
    header = call(study, "dvc", "exp", "show", "--only-changed").splitlines()[1]
    assert re.search(r"accuracy .* model ", header[:160])
    charts = call(study, "dvc", "plots", "diff", "only-swin", "only-vit", "--json")
    assert '"swin"' in charts and '"vit"' in charts and '"deit"' not in charts

    output = call(study, "dvc", "exp", "run", "-S", "model=all", "-S", "compute.device=cpu")
    assert models_trained(output) == set() and set(read(study, "metrics/models.json")) == SIX
    assert call(study, "dvc", "metrics", "diff").strip() == ""


def test_one_models_settings_retrain_that_model_alone(study):
    assert models_trained(call(study, "dvc", "exp", "run", "-S", "arch.deit.epochs=1")) == {"deit"}
    changed = call(study, "dvc", "metrics", "diff")
    assert "accuracy/deit" in changed and "swin" not in changed and fits_a_terminal(changed)


def test_a_queued_experiment_runs_the_code_as_it_was_queued(study):
    source = study / "src/tumorbench/evaluation/profile.py"
    original = source.read_text()
    source.write_text(original.replace("2 * macs / 1e9", "123.0"))
    call(study, "dvc", "exp", "run", "--queue", "-n", "queued", "-S", "models=[vit]")
    source.write_text(original.replace("2 * macs / 1e9", "456.0"))
    call(study, "dvc", "exp", "run", "--run-all")
    target = ["--targets", "metrics/models.json"]
    diff = json.loads(call(study, "dvc", "metrics", "diff", "HEAD", "queued", "--json", *target))
    assert diff["metrics/models.json"]["vit.gflops"]["new"] == 123
