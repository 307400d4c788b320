import csv
import io
import shutil
from pathlib import Path

import nibabel
import numpy as np
import pytest
from hospital import ORIGIN, nifti_volume, write_nifti, write_series
from PIL import Image
from toys import CLASSES, toy_scan
from typer.testing import CliRunner

from tumorbench.cli import app
from tumorbench.errors import UserError
from tumorbench.models.card import Card, ScanRule
from tumorbench.predict import Predictor


def head(label):
    return toy_scan(label, np.random.default_rng(7))


def command(*arguments):
    result = CliRunner().invoke(app, ["predict", *map(str, arguments), "--demo"], catch_exceptions=False)
    return list(csv.DictReader(io.StringIO(result.stdout)))


@pytest.fixture
def model(toy_scan_models):
    return toy_scan_models[True]


def test_each_scan_gets_one_row_and_the_same_in_either_format(model, tmp_path):
    for label in CLASSES:
        slices, _ = head(label)
        write_series(tmp_path / label / "series", slices, "coronal")
        write_nifti(tmp_path / label / "volume.nii.gz", slices, "coronal")
    rows = command(model, tmp_path)
    assert [Path(row["file"]).name for row in rows] == ["series", "volume.nii.gz"] * 3
    for label, series, volume in zip(CLASSES, rows[::2], rows[1::2], strict=True):
        assert (series["prediction"], series["status"], series["note"]) == (label, "ok", "")
        assert series | {"file": "", "series": ""} == volume | {"file": ""}
        _, masks = head(label)
        assert (
            label == "notumor" or masks[list(map(int, series["deciding_slices"].split()))].any((1, 2)).all()
        )
    assert command(model, *(tmp_path / "glioma/series").iterdir()) == rows[:1]  # as a shell expands *


def test_slices_gives_each_files_row_in_order_of_position(model, tmp_path):
    slices, masks = head("glioma")
    files = write_series(tmp_path, slices, SeriesDescription="=T1")
    rows = command(model, tmp_path, "--slices")
    due = [(str(file), str(n), "'=T1", ORIGIN[2] + 6 * n) for n, file in enumerate(files)]
    assert [(row["file"], row["slice"], row["series"], float(row["position"])) for row in rows] == due
    assert [float(row["p_glioma"]) > 0.5 for row in rows] == masks.any((1, 2)).tolist()


def test_masks_lie_on_the_lesion_in_the_scans_own_geometry(model, tmp_path):
    (slices, lesion), (healthy, _) = head("meningioma"), head("notumor")
    write_series(tmp_path / "in/a", slices, "sagittal")
    write_nifti(tmp_path / "in/b.nii", slices, "sagittal")
    write_nifti(tmp_path / "in/c.nii", healthy, "sagittal")
    widest = lesion.sum((1, 2)).argmax()
    Image.fromarray(slices[widest]).save(tmp_path / "in/d.png")
    rows = command(model, tmp_path / "in", "--masks", tmp_path / "out", "--maps", tmp_path / "out")
    series, volume, empty = (nibabel.load(row["mask"]) for row in rows[:3])
    truth = nifti_volume(lesion.astype(np.uint8), "sagittal")

    def dice(one, other):
        return 2 * (one * other).sum() / (one.sum() + other.sum())

    for found in (nibabel.as_closest_canonical(series), volume):
        assert (
            found.affine == pytest.approx(truth.affine) and dice(found.get_fdata(), truth.get_fdata()) > 0.7
        )
    assert not empty.get_fdata().any()
    assert dice(np.array(Image.open(rows[3]["mask"])) / 255, lesion[widest]) > 0.7
    assert Image.open(rows[0]["map"]).size == (80, 76)
    assert (tmp_path / "out/.gitignore").read_text().endswith("*\n")


def test_a_model_that_never_saw_a_mask_draws_no_outline(toy_scan_models, tmp_path):
    with pytest.raises(UserError, match="draws no outline"):
        command(toy_scan_models[False], tmp_path / "a.nii", "--masks", tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("card", "status", "label", "note"),
    [
        ({"scan_rule": None, "erased_auroc": 0.95}, "ok", "glioma", "not calibrated on its own data"),
        ({"scan_rule": None, "erased_auroc": None}, "unverified", "glioma", "nothing has shown"),
        ({"scan_rule": None, "erased_auroc": 0.6}, "unreliable", None, "only 0.60"),
        ({"scan_rule": ScanRule(offset=0, detection_auroc=0.5)}, "unreliable", None, "only 0.50"),
    ],
)
def test_a_model_says_how_far_its_answer_for_a_scan_goes(model, tmp_path, caplog, card, status, label, note):
    shutil.copytree(model, tmp_path / "model")
    Card.load(model / "card.json").model_copy(update=card).save(tmp_path / "model/card.json")
    slices, _ = head("glioma")
    (found,) = Predictor(tmp_path / "model", demo=True).predict(write_nifti(tmp_path / "a.nii", slices))
    assert (found.status, found.label) == (status, label) and note in found.note and note in caplog.text


def test_a_4d_file_and_a_broken_series_fail_alone_and_series_picks(model, tmp_path):
    (tumour, _), (healthy, _) = head("glioma"), head("notumor")
    both = nibabel.concat_images([nifti_volume(healthy), nifti_volume(tumour)])
    nibabel.save(both, tmp_path / "a.nii")
    broken = write_series(tmp_path / "b", tumour, SeriesDescription="FLAIR")[3]
    broken.write_bytes(broken.read_bytes()[:-9])
    write_series(tmp_path / "c", tumour, SeriesDescription="AX post", PatientID="7")
    first, second, third = command(model, tmp_path)
    assert (
        "--series 1" in first["error"] and str(broken) in second["error"] and third["prediction"] == "glioma"
    )
    rows = command(model, tmp_path, "--series", "1", "--series", "post")
    assert {
        row["series"]: row["prediction"] for row in rows if "post" in row["series"] or ".nii" in row["file"]
    } == {
        "volume 1": "glioma",
        "AX post": "glioma",
    }


def test_with_series_every_patient_gets_an_answer_or_an_error(model, tmp_path):
    slices, _ = head("glioma")
    for name in ("A1_t1c", "A1_flair", "A2_t1ce", "A3_flair"):
        write_nifti(tmp_path / f"{name}.nii", slices)
    found = {Path(row["file"]).stem: row["status"] for row in command(model, tmp_path, "--series", "t1c")}
    assert found == {"A1_t1c": "ok", "A2_t1ce": "ok", "A3_flair": "error"}


def test_a_scan_with_a_gap_gets_a_note(model, tmp_path):
    slices, _ = head("notumor")
    write_series(tmp_path, slices)[5].unlink()
    assert "may be missing" in command(model, tmp_path)[0]["note"]
