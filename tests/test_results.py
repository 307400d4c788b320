"""The records of measured runs, and the documentation that is written from them."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[1]
RECORDS = sorted((ROOT / "results" / "runs").glob("*.json"))
PAGES = ("README.md", "docs/results.md", "docs/speed.md", "docs/audit.md")
SCRATCH = "none (from scratch)"


def run(folder, module, *arguments):
    command = [sys.executable, "-m", f"results.{module}", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def git(folder, *arguments):
    return subprocess.check_output(["git", *arguments], cwd=folder, text=True).strip()


def replace(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new, 1))


def leaves(tree):
    if isinstance(tree, dict):
        for key, value in tree.items():
            for part in value if isinstance(value, list) else [value]:
                yield from leaves(part) if isinstance(part, dict) else [(key, part)]


@pytest.fixture
def copy(tmp_path):
    folder = tmp_path / "copy"
    shutil.copytree(ROOT / "results", folder / "results")
    (folder / "docs").mkdir()
    for page in PAGES:
        shutil.copyfile(ROOT / page, folder / page)
    return folder


def model(weights, accuracy, beats_controls):
    """One model of metrics/details.json."""

    def spread(name, value):
        return {name: value, f"{name}_low": value - 0.02, f"{name}_high": value + 0.01}

    def located(pointing):
        return {"all": spread("pointing", pointing) | spread("dice", 0.3) | {"inside": 0.2}}

    pointing = {"chosen": 0.7, "gradcam": 0.6, "bright": 0.5, "fixed": 0.4, "chance": 0.03}
    shares = dict.fromkeys(("unfamiliar_share", "close_call_share", "accuracy_unreferred"), 0.1)
    quality = {"macro_f1": 0.81, "macro_auroc": 0.82, "sensitivity": 0.83, "specificity": 0.84, "ece": 0.05}
    unused = dict.fromkeys(("evidence_magnitude", "evidence_outside"))
    return {
        "architecture": "net",
        "changes": None,
        "weights": weights,
        "used_masks": False,
        "val_accuracy": 0.95,
        "input_size": 64,
        "parameters": 5_400_000,
        "gflops": 0.88,
        "accuracy_by_seed": [accuracy],
        "test": spread("accuracy", accuracy) | shares | quality | unused | {"ece_calibrated": 0.02},
        "leaked": {"accuracy": None},
        "clean": {"accuracy": accuracy},
        **spread("patient_accuracy", accuracy),
        **{key: {} for key in ("subgroups", "erasure", "external_test", "external_by_patient")},
        "by_source": {"matched": {"accuracy": 0.75}},
        "explanation": {
            "method": "layercam-last",
            "masked_images": 90,
            "beats_controls": beats_controls,
            "randomised_correlation": 0.04,
            "faithfulness": {"top": 0.3, "random": 0.01},
            "localisation": {name: located(value) for name, value in pointing.items()},
            "cropped_lesions": {},
        },
    }


@pytest.fixture
def study(tmp_path):
    """A finished study, whose settings differ from those that it committed."""
    folder = tmp_path / "study"
    params = {"dataset": "phantom", "source": "none", "model": "all", "models": ["vit"], "arch": {"beit": {}}}
    pair = {
        "first": "vit",
        "second": "beit",
        "difference": -0.1,
        "difference_low": -0.2,
        "difference_high": -0.05,
    }
    details = {
        "best_model": "vit",
        "synthetic": False,
        "test_images": 120,
        "patients": 30,
        "test_groups": 30,
        "test_leaked": 0,
        "leaked_share": 0.0,
        "patient_known_share": 1.0,
        "by_model": {"vit": model("vit.tag", 0.8, False), "beit": model(SCRATCH, 0.9, True)},
        "pairs": [pair | {"sign_flip_p_holm": 0.003, "distinct": True}],
    }
    files = {
        "src/code.py": "",
        "params.yaml": yaml.safe_dump(params),
        "metrics/details.json": json.dumps(details),
        "artifacts/timings/vit.json": json.dumps({"device": "cpu", "threads": 3}),
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        git(folder, *arguments)
    params |= {"dataset": "kaggle", "source": str(tmp_path / "scans"), "models": ["vit", "beit"]}
    params["arch"]["beit"]["pretrained"] = False
    (folder / "params.yaml").write_text(yaml.safe_dump(params, sort_keys=False))
    return folder


def test_the_chart_agrees_with_the_records():
    check = "from results.chart import CHART, draw; assert CHART.read_text('utf-8') == draw()"
    subprocess.run([sys.executable, "-c", check], cwd=ROOT, check=True)


def test_the_pages_agree_with_the_records():
    done = run(ROOT, "tables", "--check")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES)
def test_a_figure_changed_in_a_page_is_caught_and_restored(copy, page):
    text = (copy / page).read_text()
    at = re.compile(r"\d%").search(text, text.index("\n|", text.index("<!-- results.tables"))).start()
    (copy / page).write_text(f"{text[:at]}{(int(text[at]) + 1) % 10}{text[at + 1 :]}")
    done = run(copy, "tables", "--check")
    assert done.returncode and f"disagree with {page}." in done.stderr
    assert run(copy, "tables").returncode == 0
    assert (copy / page).read_text() == text


def test_a_figure_changed_in_a_record_is_caught_and_written(copy):
    file = copy / "results/runs/audit-kaggle.json"
    record = json.loads(file.read_text())
    record["metrics"]["test_leaked"] = 98765
    file.write_text(json.dumps(record))
    done = run(copy, "tables", "--check")
    assert done.returncode and "README.md, docs/audit.md" in done.stderr
    run(copy, "tables")
    assert all("98,765 of" in (copy / page).read_text() for page in ("README.md", "docs/audit.md"))


@pytest.mark.parametrize(
    ("file", "old", "complaint"),
    [
        ("results/runs/audit-kaggle.json", "test_leaked", "test_leaked"),
        ("README.md", "results.tables: headline", "Only one has headline"),
    ],
)
def test_a_missing_figure_or_block_is_named(copy, file, old, complaint):
    replace(copy / file, old, "other")
    done = run(copy, "tables")
    assert done.returncode and complaint in done.stderr and "Traceback" not in done.stderr


def check_complete(record):
    assert record["format"] == 1
    assert re.fullmatch("[0-9a-f]{40}", record["commit"])
    assert record.get("command") or record.get("settings")
    assert record["hardware"]["cpu"] and record["hardware"]["cores"]
    assert record["origin"] in ("recorded", "transcribed")
    assert record.get("note", "").startswith("Transcribed") == (record["origin"] == "transcribed")
    words = {"best_model", "architecture", "changes", "weights", "method", "first", "second"}
    figures = [value for key, value in leaves(record["metrics"]) if key not in words]
    assert figures and all(isinstance(value, int | float) for value in figures)
    assert not re.search(r"""["'= ](/\w|~|\.\./)|\.(jpe?g|png|mat|dcm|nii)\b""", json.dumps(record))


@pytest.mark.parametrize("file", RECORDS, ids=lambda file: file.stem)
def test_a_record_is_complete_and_names_no_file(file):
    check_complete(json.loads(file.read_text()))


def test_a_recorded_study_reaches_the_pages(copy, study):
    file = copy / "results/runs/kaggle-default.json"
    file.unlink(missing_ok=True)
    assert run(copy, "tables").returncode == 0
    assert not any("The default study" in (copy / page).read_text() for page in PAGES)

    assert run(copy, "record", file.stem, study, "--minutes", "7").returncode == 0
    record = json.loads(file.read_text())
    check_complete(record)
    assert record["commit"] == git(study, "rev-parse", "HEAD")
    assert record["metrics"]["models"]["vit"]["accuracy_matched"] == 0.75

    assert run(copy, "tables").returncode == 0
    results = (copy / "docs/results.md").read_text()
    for expected in (
        "dvc exp run -S dataset=kaggle -S source=data/scans -S 'models=[vit,beit]' "
        "-S ++arch.beit.pretrained=false\n",
        "with 3 threads",
        "| `vit` | `vit.tag` | 64 px | 5.4 M | 0.88 | 95.0% | 80.0% (78.0-81.0) | 0.810 | 0.820 |",
        "| `beit` (from scratch) | `vit` | 10.0 | 0.0030 |",
        "| `vit` | layercam-last | 70.0% (68.0-71.0) | 20% | 0.30 | 60.0% | 0.30, 0.01 | 0.04 | No |",
        "| Bright map | | 50.0% (48.0-51.0) |",
    ):
        assert expected in results
    assert not re.search(r"`beit`(?! \(from scratch\))", results)


@pytest.mark.parametrize(
    ("file", "old", "new", "complaint"),
    [
        ("src/code.py", "", "changed = True", "uncommitted"),
        ("metrics/details.json", '"synthetic": false', '"synthetic": true', "Finish the study"),
        ("params.yaml", "- beit", "- swin", "Finish the study"),
    ],
)
def test_a_study_that_its_record_would_misdescribe_is_refused(copy, study, file, old, new, complaint):
    replace(study / file, old, new)
    done = run(copy, "record", "trial", study, "--minutes", "7")
    assert done.returncode and complaint in done.stderr
    assert not (copy / "results/runs/trial.json").exists()
