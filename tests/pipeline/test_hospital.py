"""A hospital's series and sheet, from one command to an answer for each patient."""

import csv
import io

import numpy as np
import pytest
from hospital import patient, write_hospital, write_series
from studies import call, read, set_params

from tumorbench.evaluation.scores import Scores
from tumorbench.scaffold import init


@pytest.fixture(scope="module")
def hospital(tmp_path_factory):
    """Half of the tumours have a mask, every patient has a second series, and there is an external set."""
    root = tmp_path_factory.mktemp("hospital")
    sheet = write_hospital(root / "scans", "dicom", 40, masks=True, size=64)
    for mask in sorted((root / "scans").glob("*_seg.nii.gz"))[::2]:
        mask.unlink()
    for folder in (root / "scans").glob("MRN????"):
        write_series(
            folder / "series2",
            np.zeros((3, 8, 8), np.uint16),
            SeriesDescription="FLAIR",
            PatientID=folder.name,
        )
    write_hospital(root / "other", "nifti", 8, size=64, seed=1)
    init(study := root / "study")
    set_params(study, dataset="own", source=str(sheet), recipe="demo", models=["lesion"], subgroups=["sex"])
    set_params(study, external=str(root / "other"), external_ids="separate", train={"size": 64})
    assert "-S 'series=\"t1_post\"'" in call(study, "dvc", "repro", succeeds=False)
    call(study, "dvc", "exp", "run", "-S", 'series="t1_post"')
    return study


def test_unseen_patients_are_right_and_no_id_is_shared(hospital):
    summary = read(hospital, "metrics/models.json")["lesion"]
    assert (
        summary["patients"] == read(hospital, "metrics/details.json")["test_images"] == 8
        and summary["leaked_share"] == 0
    )
    assert min(summary["patient_accuracy"], summary["accuracy_external"]) >= 7 / 8
    report = (hospital / "plots/report.html").read_text()
    assert "Accuracy by slice" in report and "120 as another series" in report and "920 files" in report
    methods = (hospital / "paper/methods.md").read_text()
    for words in ("All were whole scans", "slice by slice", "bags of 6 slices", "an offset", "[AUTHOR"):
        assert words in methods
    assert "MRN0" not in report + (hospital / "metrics/details.json").read_text()


def test_predict_gives_a_tested_scan_the_score_that_evaluation_did(hospital):
    test = Scores.load(hospital / "artifacts/results/evaluate/lesion-42").of("test")
    folders = [f"../scans/MRN{row:04}" for row in test.rows]
    output = call(hospital, "tumorbench", "predict", "lesion", *folders, "--series", "post")
    table = [line for line in output.splitlines() if not line.startswith("Left out")]
    rows = list(csv.DictReader(io.StringIO("\n".join(table))))
    ours = [[float(value) for key, value in row.items() if key.startswith("p_")] for row in rows]
    np.testing.assert_allclose(ours, test.predictions.calibrated, atol=1e-5)
    for number, row in zip(test.rows, rows, strict=True):
        *_, masks = patient(number, 64)
        assert not masks.any() or masks[list(map(int, row["deciding_slices"].split()))].any()
