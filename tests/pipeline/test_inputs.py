"""What DVC sees of the user's files."""

import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from studies import call, read, set_params, stages_run

from tumorbench import paths
from tumorbench.audit.result import Audit
from tumorbench.scaffold import init
from tumorbench.splitting.split import Split


@pytest.fixture
def study(tmp_path):
    for label in ("yes", "no"):
        (tmp_path / "lab" / "scans" / label).mkdir(parents=True)
        for number in range(3):
            Image.effect_noise((40, 40), 50).save(tmp_path / "lab" / "scans" / label / f"{number}.png")
    init(tmp_path / "lab" / "study")
    set_params(tmp_path / "lab" / "study", dataset="own", source="../scans", models=["cnn"])
    return tmp_path / "lab" / "study"


def test_a_new_file_reruns_fetch_also_after_the_study_has_moved(study, tmp_path):
    call(study, "dvc", "repro", "fetch")
    study = (tmp_path / "lab").rename(tmp_path / "moved") / "study"
    Image.new("L", (40, 40)).save(study / "../scans/no/new.png")
    assert "7 images" in call(study, "dvc", "repro", "fetch")


def test_a_file_that_leaves_a_manifest_and_the_disk_reruns_fetch(study):
    manifest, names = study / "../scans/list.tsv", ["yes/0.png", "yes/1.png", "no/0.png", "no/1.png"]
    set_params(study, source="../scans/list.tsv")
    for listed in (names, names[1:]):
        manifest.write_text("path\tlabel\n" + "".join(f"{name}\t{name[:-6]}\n" for name in listed))
        assert f"{len(listed)} images" in call(study, "dvc", "repro", "fetch")
        (manifest.parent / names[0]).unlink(missing_ok=True)
    Image.new("L", (40, 40)).save(manifest.parent / names[1])
    assert stages_run(call(study, "dvc", "repro", "fetch")) == ["plan", "fetch"]


def test_a_repointed_link_and_a_change_behind_a_linked_subfolder_rerun_fetch(study):
    shutil.copytree(study / "../scans", study / "../other")
    (study / "../other/no/0.png").unlink()
    link = study / "data/current"
    link.symlink_to("../../scans")
    set_params(study, source="data/current")
    assert "6 images" in call(study, "dvc", "repro", "fetch")
    link.unlink()
    link.symlink_to("../../other")
    assert "5 images" in call(study, "dvc", "repro", "fetch")
    (study / "../other/maybe").symlink_to("../scans/no")
    assert "8 images" in call(study, "dvc", "repro", "fetch")
    (study / "../scans/no/0.png").unlink()
    assert "7 images" in call(study, "dvc", "repro", "fetch")


def test_fetch_is_not_done_if_the_data_changed_since_the_plan(study):
    call(study, "python", "-m", "stages.plan")
    Image.new("L", (40, 40)).save(study / "../scans/no/0.png")
    assert "changed while it was being read" in call(study, "python", "-m", "stages.fetch", succeeds=False)


def test_an_unknown_healthy_class_is_refused(study):
    set_params(study, healthy_class="healthy")
    assert "not one of the classes: no, yes" in call(study, "dvc", "repro", "split", succeeds=False)


def test_git_takes_no_scan_table_or_model_wherever_it_is_saved(study):
    shutil.copytree(study / "../scans", study / "my scans")
    for folder in ("plots", "results", "docs"):
        shutil.copytree(study / "../scans", study / folder / "scans")
        (study / folder / "IM0001").write_text("private")
    for name in (
        "lesion.onnx",
        "src/lesion.onnx",
        "results/answers.csv",
        "results/card.json",
        "answers.csv",
        "patients.xlsx",
        "plots/scan.png",
    ):
        (study / name).write_text("private")
    set_params(study, source="my scans")
    call(study, "python", "-m", "stages.plan")
    assert call(study, "git", "status", "--porcelain") == " M params.yaml\n"
    (study / "my scans").rename(study / "src/scans")
    set_params(study, source="src/scans")
    call(study, "git", "add", "--force", "src/scans")
    assert "Git has or would take" in call(study, "python", "-m", "stages.plan", succeeds=False)


def test_a_path_with_a_space_and_an_accent_works_as_the_docs_quote_it(study):
    (study / "../scans").rename(study / "data/IRM cérébrale")
    command = """dvc exp run fetch -S 'source="data/IRM cérébrale"'"""
    assert command.replace(" fetch", "") in (Path(__file__).parents[2] / "docs/settings.md").read_text()
    assert "6 images" in call(study, "sh", "-c", command)


def test_a_manifest_that_is_not_ours_is_left_to_the_datasets_reader(study):
    for split in ("train", "test"):
        shutil.copytree(study / "../scans", study / "../brisc2025/classification_task" / split)
    (study / "../brisc2025/manifest.csv").write_text("relative_path,filename,task\n")
    set_params(study, source="../brisc2025")
    assert "12 images of no, yes" in call(study, "dvc", "repro", "fetch")


def test_a_hospitals_folders_go_from_refusal_to_a_study_by_the_printed_lines(study, write_dicom):
    random = np.random.default_rng(0)
    for folder, count in (("first", 10), ("follow-up", 4)):
        for number, name in enumerate(
            ["Abara", "Berg", "Chen", "Diaz", "Eze", "Faure", "Gill", "Haas", "Ito", "Jain"][:count]
        ):
            for view in range(2):
                pixels = random.integers(255, size=(48, 48), dtype=np.uint8)
                header = f"H{number}-{view}"  # a new id for every series
                write_dicom(
                    study / "data" / folder / ("Yes", "No")[number % 2] / name / f"{view}.dcm",
                    pixels,
                    PatientID=header,
                )
    set_params(study, source="data/first", external="data/follow-up", recipe="demo")
    for setting in ("layout=class/patient", "healthy_class="):
        output = call(study, "dvc", "repro", "external", succeeds=False)
        line = next(line for line in output.splitlines() if "dvc exp run" in line and setting in line)
        call(study, *shlex.split(line, comments=True), "fetch")
    output = call(study, "dvc", "repro", "external")
    split, patients = Split.load(study / paths.SPLIT), Audit.load(study / paths.AUDIT).images["patient"]
    trained_on = set(patients[split.seen]) & {"Abara", "Berg", "Chen", "Diaz"}
    assert read(study, "artifacts/external/external.json")["removed_overlap"] == 2 * len(trained_on) > 0
    assert "4 of its patient ids are ours too" in output
    assert (
        read(study, "artifacts/data/reading.json")["patients"]
        == read(study, "artifacts/audit/audit.json")["groups"]
        == 10
    )
    assert "8 of 8 images kept" in call(study, "dvc", "exp", "run", "external", "-S", "external_ids=separate")
