import html
import json
import re
import shutil
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.metrics import roc_auc_score
from studies import call

from tumorbench import paths
from tumorbench.evaluation.scores import Scores
from tumorbench.report.console import overview
from tumorbench.report.findings import Findings
from tumorbench.report.numbers import percent
from tumorbench.report.outputs import write_outputs
from tumorbench.report.results import Results
from tumorbench.report.warnings import list_warnings
from tumorbench.splitting.split import Split
from tumorbench.store.corrections import Corrections

PROJECT = Path(__file__).parents[2]
# Swin is best on validation and ViT on test. There are 120 test images, less 10 that move to training.
MODELS = {"vit": {"val": 9, "test": 4}, "swin": {"val": 3, "test": 6}, "notumor": {"val": 90, "test": 80}}
NAMES = ("</script><b>x", "=1+1", "007", "méningiome", "a, b", "NA")


def compare(root, results, show_scans=True):
    with chdir(root):
        write_outputs(results, show_scans)
    return root


def read_json(file):
    return json.loads(file.read_text())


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
def leaky(planted):
    return compare(*planted(MODELS, leaks=10))


@pytest.fixture(scope="module")
def repeated(planted):
    models = {"hybrid": {"val": 3, "test": 3}, "lesion": {"val": 6, "test": 9}}
    return compare(*planted(models, NAMES, count=216, seeds=(1, 2), folds=3, own=True), show_scans=False)


@pytest.fixture(scope="module")
def bare(planted):
    return compare(*planted({"notumor": {"val": 0, "test": 0}}, ("a", "b"), count=48, masks=False))


def test_the_summary_is_of_the_model_chosen_on_validation(leaky):
    summary = read_json(leaky / "metrics/summary.json")
    assert (summary["best_model"], summary["synthetic"]) == ("swin", True)
    assert summary["accuracy"] == round(104 / 110, 4) == read_json(leaky / "metrics/each/accuracy/swin.json")
    summary = read_json(leaky / "metrics/models.json")["swin"]
    assert summary["val_accuracy"] == round(117 / 120, 4)
    assert summary["leaked_share"] == round(20 / 110, 4)
    assert (summary["accuracy_leaked"], summary["accuracy_clean"]) == (14 / 20, 1)
    assert (read_json(leaky / "metrics/details.json")["patient_known_share"], summary["pointing"]) == (
        0.25,
        0.8,
    )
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
    shutil.copytree(leaky / "artifacts", tmp_path / "artifacts")
    with chdir(tmp_path):
        again = compare(tmp_path, Results([*MODELS], [1]))
    files = [file.relative_to(leaky) for name in ("metrics", "plots") for file in (leaky / name).rglob("*.*")]
    assert len(files) > 15
    assert [file for file in files if (leaky / file).read_bytes() != (again / file).read_bytes()] == []


def test_a_dropped_model_leaves_no_trace(leaky, tmp_path):
    root = shutil.copytree(leaky, tmp_path / "study")
    with chdir(root):
        compare(root, Results(["vit"], [1]))
    assert list(read_json(root / "metrics/models.json")) == ["vit"]
    assert "swin" not in words(root)
    assert not [*root.glob("plots/panels/*swin*"), *root.glob("metrics/each/*/swin*")]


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
    assert (
        "40, with ids from folders (120 images); 360 images have none" in text and "7 as a localiser" in text
    )
    assert "protocols differ" not in text
    text = words(repeated)
    assert "No leak was found, which does not prove that there is none" in text
    assert "protocols differ" in text and "before its final fit" in text
    assert "17 were removed for overlapping" in text and "lr = 0.01" in text
    text = words(bare)
    assert "tumour against none is left out" in text
    assert "None of the selected models draws a heat map" in text
    assert not re.search(r"\bnan\b|\bNone%|told apart", text)


def test_the_range_over_seeds_follows_the_figure_that_it_describes(repeated):
    assert re.search(r"test images correctly\. That is the mean of 2 seeds", words(repeated))


def test_the_report_names_a_brightness_prior_and_its_control(planted, leaky):
    text = words(compare(*planted({"lesion_lite": {"val": 3, "test": 3}})))
    assert "favours bright tissue" in text and "times the image's brightness 50.0%" in text
    assert "favours bright tissue" not in words(leaky)


def test_the_summary_shows_the_strongest_control_and_warns_when_it_is_not_beaten(planted, leaky):
    root = compare(*planted({"vit": {"val": 3, "test": 3}}, beats=False))
    assert "the best control, with no model, scores 50.0%" in words(root)
    assert "It does not beat all three" in words(root) and 'class="alarm"><span>Heat maps' in page(root)
    assert "It beats all three" in words(leaky) and 'class="alarm"><span>Heat maps' not in page(leaky)


def test_the_report_claims_an_independent_choice_only_without_folds(leaky, repeated):
    assert "test scores played no part" in words(leaky) and "played no part" not in words(repeated)
    assert "not wholly independent of the test scores" in words(repeated)
    assert "its validation figure can differ from the curve's" in words(leaky)


def test_patients_and_subgroups_reach_the_metrics_and_the_report(leaky, repeated):
    summary = read_json(leaky / "metrics/models.json")["swin"]
    assert (summary["patients"], summary["patient_accuracy"]) == (
        10,
        0.9,
    )  # the first is wrong on both images
    assert "each of the 10 known patients, it is right on 90.0%" in words(leaky)
    assert "Found487 files" in words(leaky) and "Included40 patients, 480 images" in words(leaky)
    sites = read_json(repeated / "metrics/details.json")["by_model"]["hybrid"]["subgroups"]["site"]
    assert sum(site["images"] for site in sites.values()) == 216
    assert (
        "site: <i>north" in words(repeated)
        and "<i>north" not in page(repeated)
        and "Fold 2" in words(repeated)
    )


def test_models_without_pretrained_weights_are_named_beside_those_with(leaky, tmp_path):
    with chdir(root := shutil.copytree(leaky, tmp_path / "study")):
        runs = Path("artifacts/results/evaluate/swin-1/runs.json")
        runs.write_text(runs.read_text().replace('"pretrained": false', '"pretrained": true'))
        findings, *_ = write_outputs(results := Results([*MODELS], [1]), show_scans=False)
    assert (
        "from scratch, unlike the pretrained models: vit and notumor" in words(root)
        and "unlike" not in page(leaky).partition('id="accuracy"')[0]
    )
    warnings = list_warnings(results, findings)
    assert len(warnings) == 5 and all(warning in words(root) for warning in warnings)
    assert all(warning in " ".join(overview(findings, warnings).split()) for warning in warnings)


def test_rounding_hides_no_leak_and_no_error():
    shares = [0, 1 / 7200, 0.25, 7199 / 7200, 1]
    assert [percent(share) for share in shares] == ["0.0%", "<0.1%", "25.0%", ">99.9%", "100.0%"]


def test_the_terminal_shows_leaked_and_clean_accuracy(leaky):
    assert re.search(
        r"(?s)on leaked +on clean.*swin +97.5% +94.5% .* 70.0% +100.0% +FAILS",
        overview(Findings.load(leaky / "metrics/details.json"), []),
    )


def test_the_report_needs_no_other_file(leaky):
    markup = re.sub(r"(<script[^>]*>).*?</script>", r"\1", page(leaky), flags=re.S)
    assert {link[:5] for link in re.findall(r'(?:src|href)="([^#].*?)"', markup)} == {"data:"}
    assert markup.count("<img") == len(list(leaky.glob("plots/panels/*.png")))


def test_private_data_stays_out(repeated):
    assert "<img class" not in page(repeated) and "data:image/jpeg;base64,/" not in page(repeated)
    assert "-S panels=true" in words(repeated)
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


def test_the_shortcut_check_stands_beside_accuracy(leaky, bare):
    models = read_json(leaky / "metrics/models.json")
    assert models["swin"]["erased_auroc"] == 0.5 and models["vit"]["erased_auroc"] > 0.8
    summary = words(leaky).partition("Other models")[0]
    assert "Does it look at the tumour?Not shown" in summary and "may rest on something else" in summary
    assert "Passing: vit." in summary and (leaky / "plots/panels/erased-vit.png").exists()
    assert read_json(bare / "metrics/summary.json")["erased_auroc"] is None
    assert "nothing here shows whether the models look at the tumour" in words(bare)


def test_a_model_that_passes_but_still_sees_a_tumour_looks_at_it_only_partly(planted):
    root, results = planted({"vit": MODELS["vit"]})
    assert "Does it look at the tumour?Yes" in words(compare(root, results))
    (found,) = results.models["vit"].assessments
    lingering = found.erasure.model_copy(update={"seen_when_erased": found.erasure.seen_in_control})
    results.models["vit"].assessments[0] = found.model_copy(update={"erasure": lingering})
    assert "Does it look at the tumour?Partly" in words(compare(root, results))


def test_a_model_at_chance_is_called_that_and_dvc_shows_its_zero(planted):
    root, results = planted({"vit": MODELS["vit"], "swin": {"val": 90, "test": 120}})
    text = words(compare(root, results))
    assert "always giving the commonest class, which scores 25.0%: swin." in text
    assert "may not come from the tumour: swin." in text  # a low score must not hide that
    shown = call(root, "dvc", "metrics", "show", "metrics/each/accuracy/swin.json")
    assert re.search(r"swin.json +0.0", shown)


def test_counts_are_those_after_the_corrections(planted):
    root, _ = planted({"vit": {"val": 1, "test": 1}}, count=96)
    with chdir(root):
        split = Split.load(paths.SPLIT)
        gone = np.flatnonzero(split.groups == split.groups[split.rows(0, "test")[0]])
        Corrections(excluded=gone.tolist()).save(paths.CORRECTIONS)
        scores = Scores.load(paths.evaluation("vit", 1))
        scores.table.loc[scores.table["row"].isin(gone), "role"] = "excluded"
        scores.save(paths.evaluation("vit", 1))
        text = words(compare(root, Results(["vit"], [1])))
    for count in ("93 images in 4 classes", "there were 31 groups", "Only 7 groups are tested"):
        assert count in text
