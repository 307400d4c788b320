"""A user's network and a table of predictions in one study: pinned, reviewed and corrected. In this order."""

import csv
import re
import shlex

import numpy as np
import pandas as pd
import pytest
from browser import opened
from sklearn.metrics import roc_auc_score
from studies import call, commit, models_trained, read, set_params, stages_run

from tumorbench.scaffold import init
from tumorbench.sources.phantoms.cohort import generate
from tumorbench.splitting.split import Split

CLASSES = ["glioma", "meningioma", "notumor", "pituitary"]
CASES = "artifacts/review/cases.csv"


def table(file):
    return pd.read_csv(file, dtype=str, keep_default_na=False)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Its manifest has absolute paths."""
    root = tmp_path_factory.mktemp("own-model")
    generate(root / "scans", patients_per_class=8, size=64)
    rows = table(root / "scans/manifest.csv")
    for column in ("path", "mask"):
        rows[column] = [name and str(root / "scans" / name) for name in rows[column]]
    rows.to_csv(root / "manifest.csv", index=False)
    init(study := root / "study")
    set_params(study, dataset="own", source="../manifest.csv", recipe="demo", models=["mynet"])
    set_params(study, train={"epochs": 3, "size": 48})
    call(study, "dvc", "repro", "split")
    call(study, "tumorbench", "split", "data/split.csv")
    return study


@pytest.fixture(scope="module")
def keras(study):
    """Its probabilities, for all images. They are in the order of the split's rows."""
    rows = table(study / "data/split.csv")
    chances = np.random.default_rng(0).dirichlet(np.ones(4), len(rows)) + 0.4 * pd.get_dummies(rows["label"])
    chances = rows[["path", "label", "split"]].join((chances / 1.4).add_prefix("p_"))
    chances.sample(frac=1, random_state=0).to_csv(study / "custom/keras.csv", index=False)
    return chances


def test_the_split_has_real_paths_and_the_studys_roles(study):
    rows, audited = table(study / "data/split.csv"), table(study / "artifacts/audit/images.csv")
    assert list(rows) == ["path", "label", "patient", "group", "split", "mask"]
    assert list(rows["split"]) == list(Split.load(study / "artifacts/split").roles[0])
    assert list(rows["path"]) == list(audited["path"]) == list(table(study.parent / "manifest.csv")["path"])
    assert "split" not in audited and list(audited["published_split"]) != list(rows["split"])
    assert "exists already" in call(study, "tumorbench", "split", "data/split.csv", succeeds=False)


def test_a_table_alone_trains_nothing_and_is_scored_as_scikit_learn_does(study, keras):
    set_params(study, models=["keras"])
    assert not models_trained(call(study, "dvc", "repro"))
    found, test = read(study, "metrics/details.json")["by_model"]["keras"], keras[keras["split"] == "test"]
    chances = test.filter(like="p_").to_numpy()
    right = np.array(CLASSES)[chances.argmax(1)] == test["label"]
    assert found["test"]["accuracy"] == pytest.approx(right.mean(), abs=1e-4)
    assert found["test"]["macro_auroc"] == pytest.approx(
        roc_auc_score(test["label"], chances, multi_class="ovr"), abs=1e-4
    )
    assert found["val_accuracy"] is None
    assert "cannot vouch for what it was trained on" in (study / "plots/report.html").read_text()


def test_the_example_network_is_compared_with_it_and_predicts(study, keras):
    set_params(study, models=["keras", "mynet", "cnn"])
    assert models_trained(call(study, "dvc", "repro")) == {"mynet", "cnn"}
    details = read(study, "metrics/details.json")
    mine = details["by_model"]["mynet"]
    assert list(details["by_model"])[-1] == "keras" and len(details["pairs"]) == 3
    assert mine["erasure"] and mine["explanation"]["localisation"] and mine["gflops"] > 0
    case = table(study / CASES).iloc[0]
    (row,) = csv.DictReader(call(study, "tumorbench", "predict", "mynet", case["path"]).splitlines())
    assert float(row[f"p_{case['answer_mynet']}"]) == pytest.approx(float(case["confidence_mynet"]), abs=1e-3)
    commit(study)
    assert not re.search("keras.csv|split.csv|artifacts", call(study, "git", "ls-files"))
    assert "custom/mynet.py" in call(study, "git", "ls-files")


def test_editing_it_retrains_it_alone_and_a_broken_one_stops_at_once(study):
    file = study / "custom/mynet.py"
    text = file.read_text()
    file.write_text(text.replace("Linear(128", "Linear(99"))
    output = call(study, "dvc", "repro", succeeds=False)
    assert stages_run(output) == ["plan", "select"] and "Traceback" not in output
    assert "custom/mynet.py, line 16" in output
    call(study, "tumorbench", "predict", "mynet", table(study / CASES)["path"][0])  # its own, though edited
    file.write_text(text.replace("ReLU", "GELU"))
    assert models_trained(call(study, "dvc", "repro")) == {"mynet"}


def test_marks_from_the_page_move_no_other_image_and_both_scores_are_reported(study, keras):
    before, cases = read(study, "metrics/details.json"), table(study / CASES)
    new = next(name for name in CLASSES if name != cases["label"][1])
    with opened(study / "artifacts/review/index.html") as page:
        for key in ("x", "ArrowDown", str(CLASSES.index(new) + 1)):
            page.keyboard.press(key)
        with page.expect_download() as download:
            page.keyboard.press("s")
        download.value.save_as(study / "data/corrections.csv")
    set_params(study, corrections="data/corrections.csv")
    assert not models_trained(call(study, "dvc", "repro"))

    call(study, "tumorbench", "split", "data/corrected.csv")
    due = table(study / "data/split.csv")
    due.loc[due["path"] == cases["path"][1], "label"] = new
    due = due[due["path"] != cases["path"][0]].reset_index(drop=True)
    rows = table(study / "data/corrected.csv")
    rows["label"] = rows["correction"].where(rows["correction"] != "", rows["label"])
    rows = rows[rows.pop("correction") != "exclude"].reset_index(drop=True)
    pd.testing.assert_frame_equal(rows, due)

    after = read(study, "metrics/details.json")
    assert after["test_corrections"] == {"excluded": 1, "relabelled": 1}
    test = due[due["split"] == "test"].merge(cases, on="path")
    for name, model in after["by_model"].items():
        assert model["uncorrected"]["accuracy"] == before["by_model"][name]["test"]["accuracy"]
        right = test["label_x"] == test[f"answer_{name}"]
        assert model["test"]["accuracy"] == pytest.approx(right.mean(), abs=1e-4)
    assert "Without those corrections" in (study / "plots/report.html").read_text()
    assert list(table(study / CASES)["correction"].value_counts().sort_index().index) == ["", "exclude", new]


def test_another_split_is_announced_and_the_lines_that_pin_the_last_one_work(study, keras):
    commit(study)
    set_params(study, corrections="none", models=["notumor"], split_seed=1)
    output = call(study, "dvc", "repro")
    assert "not comparable" in output
    last = call(study, "git", "show", "HEAD:metrics/models.json")
    for command in re.findall(r"^  (git checkout .*|tumorbench split .*)", output, re.MULTILINE):
        for part in command.split(" && "):
            output = call(study, *shlex.split(part))
    assert "not comparable" not in output and not models_trained(output)
    assert (study / "metrics/models.json").read_text() == last and "Cases were corrected" in output
