"""`paper/`, from a study with planted answers and awkward names."""

import json
import re
import shutil
import subprocess
from contextlib import chdir
from pathlib import Path

import docx
import pytest
from PIL import Image

from tumorbench.paper.folder import replace_files
from tumorbench.paper.outputs import write_paper
from tumorbench.report.findings import find
from tumorbench.report.methods import describe_methods
from tumorbench.report.outputs import write_outputs
from tumorbench.report.results import Results

PROJECT = Path(__file__).parents[2]
NAMES = ("50% & $x_1$", r"[a]\input{b} #~^", "méningiome <@vit>", "notumor")
MODELS = {"lesion": {"val": 3, "test": 3}, "hybrid": {"val": 6, "test": 9}}


@pytest.fixture(scope="module")
def study(planted):
    root, _ = planted(MODELS, NAMES, count=216, folds=3, own=True)
    shutil.copytree(PROJECT / "templates", root / "templates")
    shutil.copy(PROJECT / "dvc.yaml", root)
    with chdir(root):
        results = Results([*MODELS], [1], title="St. Mary's R&D_1", credit="*Us*")
        write_paper(results, *write_outputs(results, True), show_scans=True)
    return root


def test_word_has_the_reports_figures_with_their_intervals(study):
    document = docx.Document(study / "paper/results.docx")
    tables = [
        [[" ".join(cell.text.split()) for cell in row.cells] for row in table.rows]
        for table in document.tables
    ]
    test = json.loads((study / "metrics/details.json").read_text())["by_model"]["hybrid"]["test"]
    assert test["macro_f1_low"] < test["macro_f1"] < test["macro_f1_high"]
    name, accuracy, f1, *_ = tables[1][2]
    assert (name, accuracy.split()[0]) == ("hybrid", f"{1 - 27 / 216:.1%}")
    assert [float(part) for part in re.findall(r"[\d.]+", f1)] == pytest.approx(
        [test[f"macro_f1{end}"] for end in ("", "_low", "_high")], abs=6e-4
    )
    assert [row[0] for row in tables[0][2:6]] == list(NAMES)
    (folds,) = [table for table in tables if "Fold" in table[0]]
    assert [row[2].split()[0] for row in folds[1:]] == [
        f"{1 - errors / 72:.1%}" for errors in (3, 3, 3, 9, 9, 9)
    ]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex and pdftotext")
def test_latex_compiles_within_its_page_and_names_stay_text(study, tmp_path):
    folder = shutil.copytree(study / "paper", tmp_path / "paper")
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "results"], cwd=folder, capture_output=True, input=b""
    )
    assert done.returncode == 0 and b"Overfull" not in done.stdout, done.stdout.decode(errors="replace")
    text = subprocess.check_output(["pdftotext", "-layout", "results.pdf", "-"], cwd=folder, text=True)
    assert "50% & $x_1$" in text and r"[a]\input{b} #~^" in text and "95.8%" in text


def test_figures_have_a_journals_widths(study):
    widths = {
        file.stem: float(re.search(rb"MediaBox \[0 0 ([\d.]+)", file.read_bytes())[1]) * 25.4 / 72
        for file in study.glob("paper/figures/*.pdf")
    }
    assert len(widths) == 7 and {round(width) for width in widths.values()} == {89, 183}
    assert "50% &amp; $x_1$" in (study / "paper/figures/roc.svg").read_text()
    with Image.open(study / "paper/figures/maps-lesion.png") as panel:
        assert round(panel.info["dpi"][0]) == 300 and round(panel.width / 300 * 25.4) == 183


def test_the_methods_say_what_this_run_did_and_cite_it(study):
    methods, checklist = ((study / "paper" / name).read_text() for name in ("methods.md", "checklist.md"))
    for words in (
        "3-fold cross-validation",
        "216 images",
        "R\\&D\\_1",
        "\\*Us\\*",
        "3 trials of Optuna",
        "SGD",
        "which left 30",
    ):
        assert words in methods
    assert (
        "Muon" not in methods
        and "synthetic" not in methods
        and "3-fold" in (study / "plots/report.html").read_text()
    )
    cited = set(re.findall(r"(?<!\\)@(\w+)", methods + checklist))
    assert cited == set(
        re.findall(r"^@\w+\{(\w+),", (study / "paper/references.bib").read_text(), re.MULTILINE)
    )
    assert {"pacal", "hybrid", "resnet", "claim"} <= cited and "vit" not in cited
    claim, tripod = (
        re.findall(r"^\| (\d.*?) \|", part, re.MULTILINE) for part in checklist.split("## TRIPOD")
    )
    assert claim == [str(number) for number in range(1, 45)] and len(", ".join(tripod).split(", ")) == 52
    assert re.search(r"\| 17 \| Ethics.*\[AUTHOR\]", checklist)


def test_without_panels_no_scan_is_left_and_the_rest_is_the_same(study, tmp_path):
    with chdir(root := shutil.copytree(study, tmp_path / "study")):
        results = Results([*MODELS], [1], title="St. Mary's R&D_1", credit="*Us*")
        write_paper(results, *write_outputs(results, False), show_scans=False)
    assert not list(root.glob("paper/**/*.png")) and "maps-" not in (root / "paper/results.tex").read_text()
    for name in ("methods.md", "figures/roc.svg"):
        assert (root / "paper" / name).read_bytes() == (study / "paper" / name).read_bytes()


def test_a_title_without_a_credit_leaves_the_source_to_the_author(study):
    with chdir(study):
        results = Results([*MODELS], [1], title="Our cohort")
    methods = describe_methods(results, find(results), markdown=True)
    assert "own, “Our cohort”. **[AUTHOR: their source" in methods and "Credit:" not in methods


def test_what_an_author_wrote_there_is_never_lost(tmp_path):
    replace_files(tmp_path, {"methods.md": b"first", "old.pdf": b"old"})
    (tmp_path / "methods.md").write_text("first, with my ethics statement")
    (tmp_path / "draft.tex").write_text("mine")
    replace_files(tmp_path, {"methods.md": b"second"})
    kept = sorted(file.read_text() for file in tmp_path.rglob("[!.]*.*"))
    assert kept == ["first, with my ethics statement", "mine", "second"]
