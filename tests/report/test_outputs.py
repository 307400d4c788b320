import html
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.metrics import roc_auc_score

from tumorbench.errors import UserError
from tumorbench.files import read_json
from tumorbench.report.outputs import overview, write_outputs
from tumorbench.report.page import percent
from tumorbench.report.study import read_study

PROJECT = Path(__file__).parents[2]
# Swin is best on validation and ViT on test. There are 120 test images, less 10 that move to training.
MODELS = {"vit": {"val": 9, "test": 4}, "swin": {"val": 3, "test": 6}, "notumor": {"val": 90, "test": 80}}
NAMES = ("</script><b>x", "=1+1", "007", "méningiome", "a, b", "NA")


def compare(artifacts):
    root = artifacts.parent
    write_outputs(read_study(artifacts), root / "metrics", root / "plots")
    return root


def page(root):
    return (root / "plots/report.html").read_text(encoding="utf-8")


def words(root):
    body = re.sub(r"<(script|style).*?</\1>", "", page(root), flags=re.S)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", body)).split())


def charts(root):
    return [
        json.loads(text) for text in re.findall(r'<script type="application/json">(.*?)</script>', page(root))
    ]


def chart(root, name):
    return pd.read_csv(root / f"plots/charts/{name}.csv", dtype={"class": str}, keep_default_na=False)


@pytest.fixture(scope="module")
def leaky(artifacts):
    return compare(artifacts(MODELS, leaks=10))


@pytest.fixture(scope="module")
def repeated(artifacts):
    models = {"hybrid": {"val": 3, "test": 3}, "lesion": {"val": 6, "test": 9}}
    options = {"dataset": "own", "recipe": "paper", "panels": False, "weights": "/home/jane/net.pt"}
    return compare(artifacts(models, NAMES, count=216, seeds=(1, 2), folds=3, extras=True, **options))


@pytest.fixture(scope="module")
def bare(artifacts):
    return compare(artifacts({"notumor": {"val": 0, "test": 0}}, ("a", "b"), count=48, masks=False))


def test_the_summary_is_of_the_model_chosen_on_validation(leaky):
    summary = read_json(leaky / "metrics/summary.json")
    assert (summary["best_model"], summary["test_images"], summary["synthetic"]) == ("swin", 110, True)
    assert summary["accuracy"] == round(104 / 110, 4)
    assert summary["val_accuracy"] == round(117 / 120, 4)
    assert summary["leaked_share"] == round(20 / 110, 4)
    assert (summary["accuracy_leaked"], summary["accuracy_clean"]) == (14 / 20, 1)
    assert (summary["patient_known_share"], summary["pointing"]) == (0.25, 0.8)
    assert summary["referred_share"] == round(6 / 110, 4)
    assert summary["accuracy_matched"] == round(25 / 27, 4)
    assert summary["accuracy_unmatched"] == round(79 / 83, 4)


def test_summary_keys_never_change_and_name_no_setting(leaky, repeated, bare):
    first, *others = (list(read_json(root / "metrics/summary.json")) for root in (leaky, repeated, bare))
    assert others == [first, first]
    assert not set(first) & set(yaml.safe_load((PROJECT / "params.yaml").read_text()))


def test_folds_pool_and_seeds_average(repeated):
    hybrid, lesion = read_json(repeated / "metrics/models.json").values()
    accuracies = [1 - 3 * 3 / 216, 1 - 3 * 9 / 216]
    assert hybrid["accuracy"] == round(np.mean(accuracies), 4)
    assert hybrid["accuracy_sd"] == round(np.std(accuracies, ddof=1), 4)
    assert (hybrid["leaked_share"], hybrid["accuracy_leaked"], hybrid["accuracy_external"]) == (0, None, 0.8)
    assert (hybrid["used_masks"], lesion["used_masks"]) == (False, True)
    assert read_json(repeated / "metrics/details.json")["by_model"]["hybrid"]["external_test"]["images"] == 30


def test_equal_input_gives_equal_bytes(leaky, tmp_path):
    again = compare(shutil.copytree(leaky / "artifacts", tmp_path / "artifacts"))
    files = [file.relative_to(leaky) for name in ("metrics", "plots") for file in (leaky / name).rglob("*.*")]
    assert len(files) > 15
    assert [file for file in files if (leaky / file).read_bytes() != (again / file).read_bytes()] == []


def test_a_dropped_model_leaves_no_trace(leaky, tmp_path):
    root = shutil.copytree(leaky, tmp_path / "study")
    plan = root / "artifacts/plan/study.json"
    plan.write_text(json.dumps(read_json(plan) | {"models": ["vit"]}))
    compare(root / "artifacts")
    assert list(read_json(root / "metrics/models.json")) == ["vit"]
    assert "swin" not in words(root)
    assert not list(root.glob("plots/panels/*swin*"))
    shutil.rmtree(root / "artifacts/results/evaluate/vit-1")
    with pytest.raises(UserError, match=r"vit-1.*dvc repro"):
        read_study(root / "artifacts")


def test_chart_data_agrees_with_the_scores(leaky):
    scores = pd.read_csv(leaky / "artifacts/results/evaluate/swin-1/scores.csv").query("role == 'test'")
    glioma = chart(leaky, "confusion").query("model == 'swin' and actual == 'glioma'")
    assert glioma["count"].tolist() == [25, 2, 0, 0]
    assert glioma["share"].tolist() == pytest.approx([25 / 27, 2 / 27, 0, 0], abs=1e-4)
    curve = chart(leaky, "roc").query("model == 'swin' and `class` == 'meningioma'")
    area = roc_auc_score(scores["label"] == 1, scores["p_1"])
    assert np.trapezoid(curve["tpr"], curve["fpr"]) == pytest.approx(area, abs=0.01)
    learning = chart(leaky, "learning").query("model == 'swin' and set == 'validation'")
    assert learning[["epoch", "loss"]].to_numpy().tolist() == [[2, 0.6], [4, 0.35]]
    bins = chart(leaky, "reliability").query("model == 'swin' and scores == 'raw'")
    assert bins["images"] @ bins["accuracy"] == pytest.approx(104, abs=0.01)


def test_each_dvc_plot_has_the_columns_that_its_template_reads(leaky):
    plots = [
        plot for plot in yaml.safe_load((PROJECT / "dvc.yaml").read_text())["plots"] if isinstance(plot, dict)
    ]
    assert len(plots) == len(list(leaky.glob("plots/charts/*.csv")))
    for ((path, plot),) in (plot.items() for plot in plots):
        template = (PROJECT / plot["template"]).read_text()
        read = {*re.findall(r'(?:datum\.|"field": ")(\w+)', template), plot["x"], plot["y"]}
        assert read - {"rev", *re.findall(r'"as": "(\w+)', template)} <= set(pd.read_csv(leaky / path))


def test_only_phantoms_are_called_synthetic(leaky, repeated):
    assert {chart(leaky, file.stem)["data"][0] for file in leaky.glob("plots/charts/*")} == {"synthetic data"}
    assert {figure["layout"]["annotations"][0]["text"] for figure in charts(leaky)} == {"synthetic data"}
    assert "Synthetic data." in words(leaky)
    assert "synthetic" not in words(repeated).lower()


def test_the_report_says_what_was_found(leaky, repeated, bare):
    text = words(leaky)
    assert "swin cannot be told apart from vit. It is more accurate than notumor" in text
    assert "18.2% of the test images have a copy" in text
    assert "Accuracy is 70.0% on those images, and 100.0% on the rest" in text
    assert "known for 25.0% of the images (0.0% in the class meningioma)" in text
    assert "protocols differ" not in text
    text = words(repeated)
    assert "No leak was found, which does not prove that there is none" in text
    assert "protocols differ" in text and "before its final fit" in text
    assert "17 were removed for overlapping" in text and "lr = 0.01" in text
    text = words(bare)
    assert "tumour against none is left out" in text
    assert "None of the selected models draws a heat map" in text
    assert not re.search(r"\bnan\b|\bNone%|told apart", text)


def test_the_report_names_a_brightness_prior_and_its_control(artifacts, leaky):
    text = words(compare(artifacts({"lesion_lite": {"val": 3, "test": 3}})))
    assert "favours bright tissue" in text and "which needs no network, gives 50.0%" in text
    assert "favours bright tissue" not in words(leaky)


def test_rounding_hides_no_leak_and_no_error():
    shares = [0, 1 / 7200, 0.25, 7199 / 7200, 1]
    assert [percent(share) for share in shares] == ["0.0%", "<0.1%", "25.0%", ">99.9%", "100.0%"]


def test_the_terminal_shows_leaked_and_clean_accuracy(leaky):
    assert re.search(
        r"swin +94.5% .* leaked 70.0%, clean 100.0%", overview(read_json(leaky / "metrics/details.json"))
    )


def test_the_report_needs_no_other_file(leaky):
    markup = re.sub(r"(<script[^>]*>).*?</script>", r"\1", page(leaky), flags=re.S)
    assert {link[:5] for link in re.findall(r'(?:src|href)="([^#].*?)"', markup)} == {"data:"}
    assert markup.count("<img") == len(list(leaky.glob("plots/panels/*.png")))


def test_private_data_stays_out(repeated):
    assert "<img class" not in page(repeated) and "data:image/jpeg;base64,/" not in page(repeated)
    assert "-S panels=true" in words(repeated)
    shared = [*repeated.glob("metrics/*"), *repeated.glob("plots/charts/*"), repeated / "plots/report.html"]
    assert not any("/home/jane" in file.read_text(encoding="utf-8") for file in shared)
    assert (
        read_json(repeated / "metrics/models.json")["hybrid"]["weights"] == "local file, sha256 abababababab"
    )


def test_class_names_stay_text(repeated):
    assert NAMES[0] not in page(repeated)
    assert all(name in words(repeated) for name in NAMES)
    cells = next(
        trace for figure in charts(repeated) for trace in figure["data"] if trace["type"] == "heatmap"
    )
    assert cells["x"][:6] == ["&lt;/script&gt;&lt;b&gt;x", *NAMES[1:]]
    assert chart(repeated, "recall")["class"][:6].tolist() == [NAMES[0], "'=1+1", *NAMES[2:]]
