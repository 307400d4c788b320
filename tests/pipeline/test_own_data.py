"""A lab's own scans, through the pipeline of a wheel that is installed outside the checkout."""

import csv
import io
import os
import shutil
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest
import timm
from safetensors.torch import save_file
from studies import FRESH, call, commit, models_trained, read, set_params, stages_run

from tumorbench.settings.resolve import resolve
from tumorbench.sources.phantoms.cohort import generate

CHECKOUT = Path(__file__).parents[2]
CLASSES = {"glioma": "Gliome élevé <b>", "meningioma": "=cmd()"}
TUMORBENCH = ("python", "-c", "from tumorbench.cli import main; main()")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """An environment in which the built wheel hides the checkout."""
    folder = tmp_path_factory.mktemp("wheel")
    call(CHECKOUT, sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as built:
        built.extractall(folder / "site")
    environment = FRESH | {"PYTHONPATH": str(folder / "site")}
    where = call(
        folder, "python", "-c", "import tumorbench; print(tumorbench.__file__)", environment=environment
    )
    assert where.startswith(str(folder))
    return environment


@pytest.fixture(scope="module")
def lab(tmp_path_factory, wheel):
    """A finished study of 60 scans in two classes, which lie outside it and have telling names."""
    root = tmp_path_factory.mktemp("lab")
    phantoms = generate(root / "phantoms", patients_per_class=14, seed=5)
    table = phantoms.table[(phantoms.table["patient"] != "") & phantoms.table["label"].isin(CLASSES)]
    table = table.groupby("patient").head(3)
    used = table.groupby("label").head(30)
    for name, part in (("scans", used), ("second", pd.concat([table.drop(used.index), used[:2]]))):
        (root / name).mkdir()
        for row in part.index:
            shutil.copy(phantoms.file(row), root / name / f"SECRETFILE{row}.png")
        columns = {
            "path": [f"SECRETFILE{row}.png" for row in part.index],
            "label": part["label"].map(CLASSES),
        }
        pd.DataFrame(
            columns | {"patient": "SECRETID" + part["patient"], "Age": 50, "name": "SECRET" + part["patient"]}
        ).to_csv(root / name / "list.csv", index=False)
    call(root, *TUMORBENCH, "init", "study", environment=wheel)
    study = root / "study"
    trunk = timm.create_model("resnet18", **resolve("lesion", "demo").settings["options"])
    save_file(trunk.state_dict(), root / "SECRETWEIGHTS.safetensors")
    set_params(
        study,
        dataset="own",
        source="../scans/list.csv",
        external="../second/list.csv",
        recipe="demo",
        models=["lesion"],
        arch={"lesion": {"brightness": 1, "weights": str(root / "SECRETWEIGHTS.safetensors")}},
        folds=2,
        train={"epochs": 6, "size": 48, "batch_size": 8},
        tune={"enabled": True, "trials": 2, "epochs": 1},
    )
    call(study, "dvc", "repro", environment=wheel)
    commit(study)
    return study


def test_no_name_reaches_the_report_or_git_and_labels_stay_text(lab):
    report = (lab / "plots/report.html").read_text()
    # The user's own params.yaml names the weights file, and DVC repeats it in its lock.
    names = set(call(lab, "git", "ls-files").splitlines()) - {"params.yaml", "dvc.lock"}
    tracked = [(lab / name).read_text() for name in names]
    papers = [file.read_text() for file in (lab / "paper").glob("*") if file.suffix in (".md", ".tex")]
    assert len(papers) == 3 and not list(lab.glob("paper/figures/*.png"))
    assert not any("SECRET" in text for text in [report, *tracked, *papers])
    assert "SECRETID" in (lab / "artifacts/audit/images.csv").read_text()
    assert (
        "Gliome élevé &lt;b&gt;" in report
        and "élevé <b>" not in report
        and "data:image/jpeg;base64,/" not in report
        and '<img class="panel"' not in report
    )
    for chart in (lab / "plots/charts").iterdir():
        assert not any(
            cell.startswith("=") for row in csv.reader(chart.read_text().splitlines()) for cell in row
        )


def test_nothing_that_leaves_with_a_model_names_a_local_file(lab, wheel):
    call(lab, *TUMORBENCH, "export", "artifacts/train/lesion-42/fold-0", "lesion.onnx", environment=wheel)
    files = [
        lab / "lesion.onnx",
        lab / "lesion.py",
        *lab.glob("artifacts/train/**/*.*"),
        *lab.glob("artifacts/results/**/*.json"),
    ]
    assert len(files) > 10
    assert [file for file in files if b"SECRET" in file.read_bytes() or bytes(lab) in file.read_bytes()] == []
    assert read(lab, "metrics/models.json")["lesion"]["weights"].startswith("local file, sha256")
    (lab / "lesion.py").unlink()


def test_an_experiment_commits_no_artifact(lab, wheel):
    call(lab, "dvc", "exp", "run", "-n", "shown", "-S", "panels=true", environment=wheel)
    assert '<img class="panel"' in (lab / "plots/report.html").read_text()
    commit = call(lab, "git", "for-each-ref", "--format=%(objectname)", "refs/exps/*/*/shown").strip()
    assert "artifacts" not in call(lab, "git", "ls-tree", "--name-only", commit).split()
    call(lab, "git", "checkout", ".")
    call(lab, "dvc", "repro", environment=wheel)


def test_subgroups_are_scored_without_retraining_and_name_no_patient(lab, wheel):
    output = call(lab, "dvc", "exp", "run", "-S", "subgroups=[age,name]", environment=wheel)
    assert stages_run(output) == ["plan", "fetch", "review", "compare"]
    found = read(lab, "metrics/details.json")["by_model"]["lesion"]["subgroups"]
    assert found["name"] == {} and found["age"]["40 to 59"]["patients"] == 20
    assert (
        "SECRET" not in (lab / "metrics/details.json").read_text() + (lab / "plots/report.html").read_text()
    )
    call(lab, "git", "checkout", ".")
    call(lab, "dvc", "repro", environment=wheel)


def test_folds_score_every_image_once_with_the_tuned_values(lab):
    scores = pd.read_csv(lab / "artifacts/results/evaluate/lesion-42/scores.csv")
    assert sorted(scores["row"][scores["role"] == "test"]) == list(range(60))
    for fold, search in enumerate(read(lab, "artifacts/tune/lesion/tune.json")["folds"]):
        card = read(lab, f"artifacts/train/lesion-42/fold-{fold}/card.json")
        assert card["run"]["settings"]["lr"] == search["best"]["lr"]
    external = read(lab, "artifacts/external/external.json")
    assert external["removed_overlap"] >= 2
    assert (scores["role"] == "external").sum() == 2 * external["kept"] > 0


def test_the_model_card_names_the_brightness_prior(lab):
    card = (lab / "artifacts/train/lesion-42.md").read_text()
    assert "masks in training: not used" in card and "favours bright tissue" in card


def test_predict_and_audit_run_from_the_wheel(lab, wheel):
    model = "artifacts/train/lesion-42/fold-1"
    output = call(lab, *TUMORBENCH, "predict", model, "../scans/list.csv", environment=wheel)
    predicted = pd.read_csv(io.StringIO(output)).filter(like="p_")
    scores = pd.read_csv(lab / "artifacts/results/evaluate/lesion-42/scores.csv").query(
        "role == 'test' and fold == 1"
    )
    assert predicted.to_numpy()[scores["row"]] == pytest.approx(scores.filter(like="q_").to_numpy(), abs=1e-5)

    call(lab, *TUMORBENCH, "audit", "../second/list.csv", "--against", "../scans/list.csv", environment=wheel)
    assert (
        read(lab, "audit/audit.json")["overlap"]
        == read(lab, "artifacts/external/external.json")["removed_overlap"]
    )
    assert call(lab, "git", "status", "--porcelain") == ""


def test_a_killed_stage_resumes_to_the_same_weights(lab):
    weights = lab / "artifacts/train/lesion-42/fold-0/weights.safetensors"
    expected, command = weights.read_bytes(), ["dvc", "repro", "--force", "--single-item", "train@lesion-42"]
    environment = os.environ | FRESH | {"PYTHONUNBUFFERED": "1"}
    with subprocess.Popen(
        command, cwd=lab, env=environment, stdout=subprocess.PIPE, start_new_session=True
    ) as dvc:
        next(line for line in dvc.stdout if b"epoch 2/" in line)
        os.killpg(dvc.pid, signal.SIGKILL)
    assert not weights.exists()
    assert "resuming after epoch" in call(lab, *command)
    assert weights.read_bytes() == expected


def test_a_local_ray_cluster_gives_the_stage_the_same_outputs(lab):
    def outputs():
        return {file: file.read_bytes() for file in (lab / "artifacts/train/lesion-42").glob("*/*")}

    serial = outputs()
    set_params(lab, compute={"ray": "local"})
    try:
        output = call(lab, "dvc", "repro", "--force", "--single-item", "train@lesion-42")
    finally:
        call(lab, "git", "checkout", "params.yaml")
    assert output.count("Finished lesion-42") == 2
    assert outputs() == serial and len(serial) == 6


def test_a_change_inside_the_source_reruns_fetch_and_a_broken_file_is_named_before_training(lab):
    assert stages_run(call(lab, "dvc", "repro")) == ["plan"]
    victims = sorted((lab.parent / "scans").glob("*.png"))[:2]
    for victim in victims:
        victim.write_bytes(victim.read_bytes()[:400])
    output = call(lab, "dvc", "repro", succeeds=False)
    assert "fetch" in stages_run(output) and not models_trained(output)
    assert all(victim.name in output for victim in victims) and "Traceback" not in output
