"""What DVC sees of the user's files."""

import pytest
from PIL import Image
from studies import call, set_params, stages_run

from tumorbench.scaffold import init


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
    assert stages_run(call(study, "dvc", "repro", "fetch")) == ["fetch"]


def test_a_linked_subfolder_and_an_unknown_healthy_class_are_refused(study):
    set_params(study, healthy_class="healthy")
    assert "not one of the classes: no, yes" in call(study, "dvc", "repro", "split", succeeds=False)
    (study / "../scans/maybe").symlink_to(study / "data")
    assert "linked subfolder" in call(study, "python", "-m", "stages.select", succeeds=False)
