"""Tables that name a study's images: corrections, and predictions made elsewhere."""

from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from toys import CLASSES, SPLIT, TEST

from tumorbench import paths
from tumorbench.datasets.dataset import Dataset
from tumorbench.datasets.locations import Finder, Locations
from tumorbench.errors import UserError
from tumorbench.evaluation.metrics import assess
from tumorbench.evaluation.outside import score_outside
from tumorbench.pipeline.custom import Custom
from tumorbench.pipeline.selection import select_table
from tumorbench.splitting.corrections import read_corrections
from tumorbench.store.corrections import Corrections
from tumorbench.store.store import Store

LABELS = CLASSES * 32
NAMES = [f"{label}/{row // 3}.png" for row, label in enumerate(LABELS)]
FINDER = Finder(Locations(root="/lab/scans", in_zip=False, paths=NAMES, masks=[]))
PATIENTS = pd.Series([f"{row // 6:03}" for row in range(96)])


@pytest.mark.parametrize(
    "path", ["/lab/scans/notumor/1.png", "notumor/1.png", "scans/notumor/1.png", "C:/copy/notumor/1.png"]
)
def test_a_path_from_another_machine_is_found(path):
    assert FINDER.row(path) == 5


@pytest.mark.parametrize(("path", "words"), [("1.png", "any of 3"), ("other/1.png", "no image")])
def test_a_path_is_never_guessed(path, words):
    with pytest.raises(UserError, match=words):
        FINDER.row(path)


def corrections(tmp_path, text):
    (tmp_path / "fixes.csv").write_text(text)
    dataset = Dataset(tmp_path, pd.DataFrame({"label": LABELS, "patient": PATIENTS}))
    return read_corrections(tmp_path / "fixes.csv", dataset, FINDER, PATIENTS, "notumor")


def test_a_line_for_an_image_wins_over_one_for_its_patient(tmp_path):
    found = corrections(
        tmp_path, "Path;Patient ID;Label\nglioma\\2.png;;No Tumor\n;1;Exclude\nglioma/0.png;;glioma\n"
    )
    assert found == Corrections(excluded=[7, 8, 9, 10, 11], labels={6: 2}, made_healthy=[6])
    assert not corrections(tmp_path, "path,label\n")


def test_every_faulty_correction_is_named(tmp_path):
    lines = (
        "glioma/99.png,,exclude",
        ",77,exclude",
        "glioma/1.png,,gliomma",
        "glioma/2.png,,exclude",
        "glioma/2.png,,notumor",
    )
    with pytest.raises(
        UserError, match=r"(?s)line 2.*no image.*line 3.*77.*line 4.*gliomma.*line 6: line 5 says"
    ):
        corrections(tmp_path, "\n".join(["path,patient,label", *lines]))


def test_corrections_change_their_own_rows_and_no_file(toy):
    fixes = Corrections(excluded=[3, 80], labels={0: 2, 2: 1}, made_healthy=[0])
    store, split = Store.load(toy.folder, fixes), SPLIT.corrected(fixes)
    assert list(np.flatnonzero(split.roles[0] != SPLIT.roles[0])) == [3, 80]
    assert (
        3 not in split.rows(0, "train") and not split.seen[80] and list(split.held_out(0)["excluded"]) == [80]
    )
    assert list(store.labels[:4]) == list(split.labels[:4]) == [2, 1, 1, 0]
    assert not store.has_mask[0] and not store.masks(0).any() and store.masks(1).any()
    assert Store.load(toy.folder).masks(0).any()
    assert fixes.among(SPLIT.seen).excluded == [3]


@pytest.fixture
def assessed(toy, tmp_path, monkeypatch):
    monkeypatch.setattr(paths, "WORKSPACE", tmp_path)
    (tmp_path / "custom").mkdir()

    def score(heading, cells, rows=TEST, split=SPLIT):
        lines = [f"path{heading}", *(NAMES[row] + cells(row) for row in rows)]
        (tmp_path / "custom/keras.csv").write_text("\n".join(lines))
        with chdir(tmp_path):
            run = select_table("keras", Custom.of(Path("custom/keras.csv")), "demo", "notumor", {}).run
        return assess(score_outside(run, FINDER, toy, split), split, CLASSES)

    return score


def test_classes_alone_give_accuracy_and_no_figure_that_needs_probabilities(assessed):
    found = assessed(",prediction", lambda row: f",{'Glioma' if row < 84 else LABELS[row]}").test
    assert found.accuracy.value == pytest.approx(14 / 18) and found.accuracy.low < 14 / 18
    assert found.macro_auroc.value is found.ece is found.brier is found.classes["glioma"].auroc.value is None


@pytest.mark.parametrize("cells", [";0,1;0,2;0,7", ";10%;20%;70%", ";1e-1;0.2;0.7"])
def test_columns_go_by_name_and_numbers_as_spreadsheets_write_them(assessed, cells):
    found = assessed(";p_no_tumor;P_Meningioma;p_glioma", lambda _: cells).test
    assert found.classes["glioma"].recall.value == 1
    assert found.brier == pytest.approx(0.54 + 1 - 2 / 3)


@pytest.mark.parametrize(
    ("heading", "cells", "rows", "words"),
    [
        (",prediction", ",glioma", TEST[1:], "(?s)1 of the 18.*missing: /lab/scans/glioma/26.png"),
        (",prediction", ",glioma", [*TEST, 78], "line 20: glioma/26.png is repeated from line 2"),
        (",prediction", "x,glioma", TEST, "line 2: glioma/26.pngx is no image"),
        (",prediction", ",0", TEST, "'0' is not one of the classes"),
        (",p_glioma,p_notumor", ",.5,.5", TEST, "p_meningioma"),
        (",p_glioma,p_meningioma,p_notumor", ",3.1,-2,0.4", TEST, "softmax"),
        (",p_glioma,p_meningioma,p_notumor", ",nan,0,1", TEST, "sum to 1"),
        (",prediction,p_glioma,p_meningioma,p_notumor", ",glioma,.2,.7,.1", TEST, "not its likeliest"),
        (",prediction,split", ",glioma,train", TEST, "another split: its split column has 18"),
        (",score", ",1", TEST, "lacks a column"),
    ],
)
def test_a_table_that_does_not_fit_is_refused_by_its_rows(assessed, heading, cells, rows, words):
    with pytest.raises(UserError, match=words):
        assessed(heading, lambda _: cells, rows)


def test_under_folds_each_image_is_answered_once(assessed):
    roles = np.where(np.arange(96) // 48 == np.arange(2)[:, None], "test", "train")
    split = replace(SPLIT, roles=roles, summary=SPLIT.summary.model_copy(update={"folds": 2}))
    found = assessed(",prediction", lambda row: f",{LABELS[row]}", range(96), split).test
    assert (found.images, found.accuracy.value) == (96, 1)
    assessed(",prediction,fold", lambda row: f",glioma,{row // 48 + 1}", range(96), split)
    with pytest.raises(UserError, match="its folds are not ours"):
        assessed(",prediction,fold", lambda row: f",glioma,{row % 2}", range(96), split)
