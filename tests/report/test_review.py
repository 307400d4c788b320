"""The table of cases, and the page in a real browser."""

import io
from contextlib import chdir

import numpy as np
import pandas as pd
import pytest
from browser import opened
from PIL import Image

from tumorbench import paths
from tumorbench.datasets.locations import Locations
from tumorbench.review.cases import Cases
from tumorbench.review.doubt import doubt
from tumorbench.review.page import write_review

CLASSES = ("<img src=x onerror=alert(1)>", '=cmd|"a,b"', "notumor", "é </script>")
ERRORS = {"vit": {"test": 9}, "lesion": {"test": 3}}


@pytest.fixture(scope="module")
def review(planted):
    root, results = planted(ERRORS, classes=CLASSES, folds=2, own=True)
    names = [f"<b>{row}.png" for row in range(480)]
    with chdir(root):
        cases = Cases(results, Locations(root="/scans", in_zip=False, paths=names, masks=[]))
        cases.save(paths.REVIEW / "cases.csv")
        write_review(cases, paths.REVIEW)
    return root / paths.REVIEW, results


def test_the_table_has_every_tested_case_with_the_planted_errors_first(review):
    folder, _ = review
    cases = pd.read_csv(folder / "cases.csv", keep_default_na=False)
    assert sorted(cases["path"]) == sorted(f"/scans/<b>{row}.png" for row in range(480))
    assert cases["doubt"].is_monotonic_decreasing and set(cases["site"]) == {"<i>north", "south"}
    assert set(cases["label"]) == {CLASSES[0], f"'{CLASSES[1]}", *CLASSES[2:]}
    wrong = {name: cases["label"] != cases[f"answer_{name}"] for name in ERRORS}
    assert (wrong["vit"].sum(), wrong["lesion"].sum()) == (18, 6) and wrong["lesion"][:8].sum() == 6
    assert cases.set_index("image")["copy_label"][[6, 9, 7]].tolist() == [CLASSES[3], CLASSES[2], ""]


def test_a_wrong_diagnosis_is_more_doubtful_than_one_hard_slice():
    chances = np.array([[0.3, 0.7]] * 3 + [[0.1, 0.9], [0.9, 0.1], [0.9, 0.1]] + [[0.9, 0.1]] * 2)
    people, disputed = np.array([0, 0, 0, 1, 1, 1, 2, 3]), np.arange(8) == 7
    found = doubt(chances, np.zeros(8, int), people, [disputed])
    assert found[0] > found[3] > found[4] > found[6] and found[7] > found[6]


def test_the_page_filters_keeps_marks_and_saves_them(review):
    folder, _ = review
    cases = pd.read_csv(folder / "cases.csv", keep_default_na=False)
    with opened(folder / "index.html") as page:
        assert page.inner_text("#found") == "480 cases"
        page.select_option("#kind", "any error")
        assert page.inner_text("#found") == "18 cases"
        page.select_option("#model", label="lesion")
        assert page.inner_text("#found") == "6 cases"
        page.select_option("#model", label="vit")
        page.select_option("#kind", "missed tumours")
        missed = (cases["answer_vit"] == "notumor") & (cases["label"] != "notumor")
        assert page.inner_text("#found") == f"{missed.sum()} cases" != "0 cases"
        page.select_option("#kind", "all cases")
        page.select_option("#subgroup", label="site: <i>north")
        page.select_option("#label", label=CLASSES[0])
        assert page.inner_text("#found") == "60 cases"
        assert CLASSES[0] in page.inner_text("#facts") and not page.query_selector("main :is(img, b, i)")

        page.fill("#search", "<b>24.png")
        page.press("#search", "Enter")
        page.keyboard.press("p")
        page.keyboard.press("2")
        page.keyboard.press("p")
        page.keyboard.press("ArrowRight")
        page.keyboard.press("x")
        page.reload()
        assert page.inner_text("#count") == "1 to exclude, 2 to relabel"
        with page.expect_download() as download:
            page.click("#save")
        saved = pd.read_csv(download.value.path()).sort_values("path")
    assert saved.to_numpy().tolist() == [
        [f"/scans/<b>{row}.png", mark]
        for row, mark in {24: f"'{CLASSES[1]}", 25: "exclude", 26: f"'{CLASSES[1]}"}.items()
    ]


def test_the_large_picture_is_that_cases_scan_with_its_mask_and_map(review):
    folder, results = review
    with opened(folder / "index.html") as page:
        page.fill("#search", "<b>333.png")
        page.press("#search", "Enter")
        pictures = []
        for key in ("m", "h", "h"):
            page.wait_for_load_state("networkidle")
            shot = Image.open(io.BytesIO(page.locator("#large").screenshot())).convert("RGB")
            pictures.append(np.asarray(shot.resize((32, 32), Image.Resampling.BOX), int))
            page.keyboard.press(key)
    both, heat, plain = pictures
    likeness = [np.corrcoef(plain[..., 0].ravel(), scan.ravel())[0, 1] for scan in results.store.images]
    assert np.argmax(likeness) == 333
    assert (heat - plain)[11, 11, 0] > 80 and abs(heat - plain)[26, 26].max() < 5
    assert (both - heat)[11, 16, 1] > 60 and abs(both - heat)[11, 11].max() < 5
