"""The mean of two models over folds, from one command to `predict`."""

import csv

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from scipy.special import softmax
from studies import call, models_trained, read, set_params

from tumorbench.errors import UserError
from tumorbench.evaluation.scores import Scores
from tumorbench.export import export
from tumorbench.formats.images import read_image
from tumorbench.predict import Predictor
from tumorbench.scaffold import init
from tumorbench.settings.study import load_study
from tumorbench.sources.phantoms.cohort import generate

MEMBERS = ["lesion_lite", "resnet"]
CHECKPOINT = "artifacts/ensemble/train/ensemble-42"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    root = tmp_path_factory.mktemp("ensemble")
    generate(root / "data", patients_per_class=9, size=64)
    init(study := root / "study")
    set_params(
        study, dataset="own", source="../data/manifest.csv", recipe="demo", folds=2, train={"epochs": 4}
    )
    set_params(study, models=[*MEMBERS, "ensemble"])
    call(study, "dvc", "repro")
    return study


def scores(study, model):
    folder = "artifacts/ensemble" if model == "ensemble" else "artifacts"
    return Scores.load(study / folder / f"results/evaluate/{model}-42")


def test_it_is_the_members_mean_and_is_compared_like_any_model(study):
    for role in ("val", "test", "erased"):
        due = np.mean([scores(study, name).of(role).predictions.calibrated for name in MEMBERS], axis=0)
        assert scores(study, "ensemble").of(role).predictions.probabilities == pytest.approx(due, abs=1e-6)
    models, details = read(study, "metrics/models.json"), read(study, "metrics/details.json")
    assert models["ensemble"]["parameters"] == sum(models[name]["parameters"] for name in MEMBERS)
    assert models["ensemble"]["architecture"] == "the mean of lesion_lite, resnet"
    assert models["ensemble"]["erased_auroc"] and len(details["pairs"]) == 3


def test_its_temperature_is_the_best_on_validation_images(study):
    for fold, run in zip(
        scores(study, "ensemble").of("val").by_fold(), scores(study, "ensemble").runs, strict=True
    ):
        targets = (np.eye(4)[fold.labels] * len(fold) + 1 / 4) / (len(fold) + 1)
        logits = np.log(fold.predictions.probabilities) / run.temperature
        losses = [-(targets * np.log(softmax(logits * factor, axis=1))).sum() for factor in (1, 0.9, 1.1)]
        assert np.argmin(losses) == 0


def test_predict_gives_evaluations_scores_and_averages_the_folds(study, tmp_path):
    tested = scores(study, "ensemble").of("test").by_fold()[0]
    names = pd.read_csv(study / "artifacts/audit/images.csv")["path"][tested.rows[:20]]
    files = [study.parent / "data" / name for name in names]
    by_fold = [
        [list(one.probabilities.values()) for one in Predictor(study / CHECKPOINT / fold).predict(*files)]
        for fold in ("fold-0", "fold-1")
    ]
    np.testing.assert_allclose(by_fold[0], tested.predictions.calibrated[:20], atol=1e-5)
    output = call(study, "tumorbench", "predict", "ensemble", *files, "--masks", tmp_path / "masks")
    rows = list(csv.DictReader(output.splitlines()))
    ours = [[float(value) for key, value in row.items() if key.startswith("p_")] for row in rows]
    np.testing.assert_allclose(ours, np.mean(by_fold, axis=0), atol=1e-5)
    assert len(list((tmp_path / "masks").glob("*.png"))) == 20


def test_export_gives_the_same_mean(study, tmp_path):
    files, predictor = sorted((study.parent / "data").rglob("*.png"))[:8], Predictor(study / CHECKPOINT)
    export(study / CHECKPOINT, tmp_path / "mean.onnx")
    images = predictor.inputs(map(read_image, files))
    (found,) = onnxruntime.InferenceSession(tmp_path / "mean.onnx").run(None, {"images": images})
    due = [list(one.probabilities.values()) for one in predictor.predict(*files)]
    np.testing.assert_allclose(found, due, atol=0.02)  # `predict` may use half precision


def test_dropping_it_retrains_nothing_and_leaves_no_trace(study):
    set_params(study, models=MEMBERS)
    assert not models_trained(call(study, "dvc", "repro"))
    assert list(read(study, "metrics/models.json")) == MEMBERS


def test_it_needs_two_members(tmp_path):
    (tmp_path / "params.yaml").write_text("models: [vit, notumor, ensemble]\nseeds: [1]\n")
    with pytest.raises(UserError, match="two other models"):
        load_study(tmp_path / "params.yaml")
