import numpy as np
import pytest
from scipy.stats import binomtest

from tumorbench.statistics.intervals import cluster_test
from tumorbench.evaluation.paired import compare_pairs
from tumorbench.evaluation.repeats import average, spread

IMAGES = np.arange(400)


def wrong_on(*seeds):
    return np.array([~np.isin(IMAGES, rows) for rows in seeds])


def test_mcnemar_is_the_exact_binomial_test_with_holms_correction():
    correct = {"a": wrong_on(range(5)), "b": wrong_on(range(2, 16)), "c": wrong_on(range(10, 40))}
    pairs = compare_pairs(correct, IMAGES)
    counts = [(11, 2), (30, 5), (24, 8)]
    assert [(pair["only_first"], pair["only_second"]) for pair in pairs] == counts
    ab, ac, bc = (binomtest(wins, wins + losses).pvalue for wins, losses in counts)
    assert ac < bc < ab
    assert [pair["mcnemar_p_holm"] for pair in pairs] == pytest.approx([max(ab, 2 * bc), 3 * ac, 2 * bc])
    assert pairs[0]["bootstrap_p"] == pytest.approx(ab, abs=0.01)  # independent images: the same answer
    assert pairs[1]["bootstrap_p_holm"] == pytest.approx(3 * pairs[1]["bootstrap_p"])


def test_one_patients_slices_are_not_twenty_pieces_of_evidence():
    (pair,) = compare_pairs({"a": wrong_on([]), "b": wrong_on(range(20))}, IMAGES // 20)
    assert pair["mcnemar_p_holm"] < 1e-5
    assert not pair["distinct"]
    assert pair["difference_low"] < 0 < pair["difference"] == 0.05


@pytest.mark.parametrize(("errors", "distinct"), [(0, False), (5, False), (7, True)])
def test_a_few_disagreements_get_the_verdict_of_the_sign_test(errors, distinct):
    (pair,) = compare_pairs({"a": wrong_on([]), "b": wrong_on(range(errors))}, IMAGES)
    assert pair["distinct"] == distinct == (2 * 0.5**errors < 0.05)
    assert (pair["difference_low"] > 0) == distinct


def test_equally_good_models_are_rarely_told_apart():
    rng, p_values = np.random.default_rng(0), []
    for _ in range(300):
        groups = np.repeat(np.arange(40), np.ceil(rng.lognormal(1, 1, 40)).astype(int))
        first, second = rng.random((2, len(groups))) < rng.beta(2, 0.4, (2, 40))[:, groups]
        p_values.append(cluster_test(first * 1.0 - second, groups)[2])
    assert 0.01 <= np.mean(np.array(p_values) < 0.05) <= 0.07


def test_the_difference_is_the_mean_over_seeds():
    (pair,) = compare_pairs({"a": wrong_on([], []), "b": wrong_on(range(4), range(12))}, IMAGES)
    assert (pair["difference"], pair["only_first"]) == (8 / 400, 4)
    assert compare_pairs({"a": wrong_on([])}, IMAGES) == []


def test_repeats_skip_what_a_run_leaves_undefined():
    runs = [{"a": value, "b": None, "c": {"names": ["x"], "d": 1}} for value in (0.5, None, 1.0)]
    assert average(runs) == {"a": 0.75, "b": None, "c": {"names": ["x"], "d": 1}}
    assert spread(runs, "a") == pytest.approx(np.std([0.5, 1], ddof=1))
    assert spread(runs[:1], "a") is None
