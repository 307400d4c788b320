"""The manual's walk-throughs, command by command. Phantoms and tiny networks stand in for the downloads."""

import re
from pathlib import Path

import pandas as pd
from browser import opened
from hospital import write_hospital
from studies import call, models_trained, read, set_params

PAGES = Path(__file__).parents[2] / "docs" / "walkthroughs"
TINY = """
RECIPES = dict.fromkeys(RECIPES, RECIPES["demo"])
FRAMING = dict.fromkeys(FRAMING, FRAMING["demo"])
"""
PHANTOMS = """
from functools import partial
from tumorbench.sources.phantoms.cohort import generate
write = partial(generate, patients_per_class=6, size=64, seed={seed})
SOURCE = Source(SOURCE.about, archives={{"{name}": write}})
"""


def start(page, folder):
    """Run the page's first block. Returns the study that it made, and a function that runs the next block."""
    first, *blocks = re.findall(r"```sh\n(.*?)```", (PAGES / page).read_text(), re.DOTALL)
    study = Path(call(folder, "bash", "-ec", f"{first}pwd").splitlines()[-1])
    additions = {
        f"sources/named/{name}.py": PHANTOMS.format(name=name, seed=seed)
        for seed, name in enumerate(["kaggle", "mendeley", "lgg"])
    }
    for name, text in (additions | {"settings/recipes.py": TINY}).items():
        with (study / "src/tumorbench" / name).open("a") as file:
            file.write(text)
    set_params(study, train={"epochs": 1, "size": 32})
    return study, blocks, lambda: call(study, "bash", "-ec", blocks.pop(0))


def test_reproduce_the_papers(tmp_path):
    study, left, run_next = start("papers.md", tmp_path)
    output = run_next()
    assert models_trained(output) == {"deit", "hybrid"} and "test images are leaked" in output
    assert "external AUROC" in output and "WARNING" not in output
    output = run_next()
    assert "not comparable" in output and re.search(r"summary.json +leaked_share +0\.\d+ +0\.0 ", output)
    with opened(study / "dvc_plots/index.html", needs_web=True) as page:
        widths = page.eval_on_selector_all("img[src$='.svg']", "all => all.map(one => one.naturalWidth)")
    assert len(widths) == 2 * 7 and min(widths) > 200
    assert models_trained(run_next()) == {"beit"} and not left


def test_your_hospitals_scans(tmp_path):
    study, left, run_next = start("hospital.md", tmp_path)
    write_hospital(study / "data/scans", "dicom", 24, masks=True, size=64)
    write_hospital(study / "data/new-patients", "nifti", 2, size=64, seed=1)
    run_next()
    with opened(study / "artifacts/review/index.html") as page:
        assert page.inner_text("#whose").startswith("This patient's")
        with page.expect_download() as download:
            page.keyboard.press("X")
            page.keyboard.press("S")
        download.value.save_as(study / "data/corrections.csv")
    assert "uncorrected" in run_next() and read(study, "metrics/details.json")["patients"] == 23
    run_next()
    assert (
        len(pd.read_csv(study / "answers.csv")) == len(list(study.glob("pictures/*.png"))) == 2 and not left
    )


def test_from_your_own_model_to_a_paper(tmp_path):
    study, left, run_next = start("own-model.md", tmp_path)
    output = run_next()
    assert models_trained(output) == {"mynet", "resnet", "dino"} and "WARNING" not in output
    run_next()
    assert "the network defined in custom/mynet.py" in (tmp_path / "manuscript/methods.md").read_text()
    assert (tmp_path / "manuscript/figures/maps-mynet.png").exists()
    run_next()
    assert (study / "mynet.onnx").exists() and (study / "mynet.py").exists() and not left
