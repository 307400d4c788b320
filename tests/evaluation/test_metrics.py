import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import mannwhitneyu
from sklearn import metrics

from tumorbench.evaluation import metrics as ours
from tumorbench.evaluation.scores import Scores

CLASSES = ["glioma", "meningioma", "notumor", "pituitary"]


def table(labels, p, q=None, **columns):
    p = np.asarray(p, float)
    q = p if q is None else np.asarray(q)
    scores = {f"{kind}_{i}": values[:, i] for kind, values in (("p", p), ("q", q)) for i in range(p.shape[1])}
    plain = {"label": labels, "group": range(len(labels)), "unfamiliar": False, "close_call": False}
    return pd.DataFrame(plain | scores | columns)


def measure(scores, classes, healthy):
    return ours.measure(
        Scores(scores, []), classes, classes.index(healthy) if healthy in classes else None
    ).model_dump()


def noisy(present):
    rng = np.random.default_rng(0)
    labels = rng.choice(present, 300, p=np.arange(1, len(present) + 1) / sum(range(len(present) + 1)))
    p = np.exp(rng.normal(size=(300, 4)) + 1.5 * np.eye(4)[labels])
    return labels, p / p.sum(1, keepdims=True)


@pytest.mark.parametrize("present", [[0, 1, 2, 3], [0, 2, 3]])
def test_scores_agree_with_scikit_learn(present):
    labels, p = noisy(present)
    found = measure(table(labels, p), CLASSES, "notumor")
    report = metrics.classification_report(labels, p.argmax(1), labels=present, output_dict=True)
    for name, theirs in (("precision", "precision"), ("recall", "recall"), ("f1", "f1-score")):
        for average in ("macro", "weighted"):
            assert found[f"{average}_{name}"] == pytest.approx(report[f"{average} avg"][theirs])
        for index in present:
            assert found["classes"][CLASSES[index]][name] == pytest.approx(report[str(index)][theirs])

    def area(positive, score):
        return mannwhitneyu(score[positive], score[~positive]).statistic / positive.sum() / (~positive).sum()

    assert found["accuracy"] == metrics.accuracy_score(labels, p.argmax(1))
    assert found["macro_auroc"] == pytest.approx(np.mean([area(labels == i, p[:, i]) for i in present]))
    assert found["micro_auroc"] == pytest.approx(area(np.eye(4, dtype=bool)[labels], p))
    assert found["brier"] == pytest.approx(metrics.brier_score_loss(labels, p, labels=range(4)))


def test_an_absent_class_is_undefined_and_left_out_of_the_averages():
    found = json.loads(json.dumps(measure(table(*noisy([0, 2, 3])), CLASSES, "notumor"), allow_nan=False))
    assert set(found["classes"]["meningioma"].values()) == {0, None}
    assert found["averaged_classes"] == ["glioma", "notumor", "pituitary"]


@pytest.mark.parametrize("images", [0, 5])
def test_no_image_or_one_class_keeps_every_key(images):
    labels, p = noisy([0, 1, 2, 3])
    scores = table(labels, p)
    found = measure(scores[labels == 0].head(images), CLASSES, "notumor")
    json.dumps(found, allow_nan=False)
    assert found.keys() == measure(scores, CLASSES, "notumor").keys()
    assert (found["images"], found["macro_auroc"], found["specificity"]) == (images, None, None)


def test_always_answering_no_tumour():
    found = measure(table(np.arange(4).repeat(400), np.eye(4)[[2] * 1600]), CLASSES, "notumor")
    keys = ("accuracy", "macro_precision", "macro_f1", "macro_auroc", "sensitivity", "specificity")
    assert [found[key] for key in keys] == pytest.approx([0.25, 0.0625, 0.10, 0.5, 0, 1])
    assert found["missed_tumours"] == 1200


def test_a_tumour_of_the_wrong_type_is_not_missed():
    scores = table([0, 0, 1, 3, 2, 2], np.eye(4)[[1, 2, 1, 3, 2, 0]])
    found = measure(scores, CLASSES, "notumor")
    assert (found["sensitivity"], found["specificity"], found["missed_tumours"]) == (0.75, 0.5, 1)
    without = measure(scores, CLASSES, "healthy")
    assert without["sensitivity"] is without["specificity"] is without["missed_tumours"] is None


def test_calibration_by_hand():
    p, q = [[0.9, 0.1]] * 4 + [[0.3, 0.7]], [[0.75, 0.25]] * 4 + [[0, 1]]
    found = measure(table([0, 0, 0, 1, 1], p, q), ["a", "b"], "notumor")
    assert found["ece"] == pytest.approx((4 * 0.15 + 0.3) / 5)
    assert found["ece_calibrated"] == pytest.approx(0)
    assert found["brier_calibrated"] == pytest.approx((3 * 0.125 + 1.125) / 5)


def test_referral_and_evidence_by_hand():
    scores = table(
        [0, 0, 0, 0, 0],
        np.eye(2)[[1, 0, 0, 0, 1]],
        unfamiliar=[True, True, False, False, False],
        close_call=[True, False, False, False, False],
        evidence_magnitude=[1, 2, 3, 4, 5],
        evidence_outside=[1, 0, 0, 0, 0],
        evidence_positive=[1, 9, 0, 0, 0],
    )
    found = measure(scores, ["a", "b"], "notumor")
    keys = ("referred_share", "accuracy_unreferred", "evidence_magnitude", "evidence_outside")
    assert [found[key] for key in keys] == pytest.approx([0.4, 2 / 3, 3, 0.1])
