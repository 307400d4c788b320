import numpy as np
import pytest
from scipy.stats import binomtest

from tumorbench.statistics.figures import Estimate, Figures, spread
from tumorbench.statistics.paired import compare_pairs
from tumorbench.statistics.sign_flip import sign_flip_test

IMAGES = np.arange(400)


def wrong_on(*seeds):
    return np.array([~np.isin(IMAGES, rows) for rows in seeds])


def test_mcnemar_is_the_exact_binomial_test_with_holms_correction():
    correct = {"a": wrong_on(range(5)), "b": wrong_on(range(2, 16)), "c": wrong_on(range(10, 40))}
    pairs = compare_pairs(correct, IMAGES)
    counts = [(11, 2), (30, 5), (24, 8)]
    assert [(pair.only_first, pair.only_second) for pair in pairs] == counts
    ab, ac, bc = (binomtest(wins, wins + losses).pvalue for wins, losses in counts)
    assert ac < bc < ab
    assert [pair.mcnemar_p_holm for pair in pairs] == pytest.approx([max(ab, 2 * bc), 3 * ac, 2 * bc])
    assert pairs[0].sign_flip_p == pytest.approx(ab, abs=0.01)  # independent images: the same answer
    assert pairs[1].sign_flip_p_holm == pytest.approx(3 * pairs[1].sign_flip_p)


def test_one_patients_slices_are_not_twenty_pieces_of_evidence():
    (pair,) = compare_pairs({"a": wrong_on([]), "b": wrong_on(range(20))}, IMAGES // 20)
    assert pair.mcnemar_p_holm < 1e-5
    assert not pair.distinct
    assert pair.difference.low < 0 < pair.difference.value == 0.05


@pytest.mark.parametrize(("errors", "distinct"), [(0, False), (5, False), (7, True)])
def test_a_few_disagreements_get_the_verdict_of_the_sign_test(errors, distinct):
    (pair,) = compare_pairs({"a": wrong_on([]), "b": wrong_on(range(errors))}, IMAGES)
    assert pair.distinct == distinct == (2 * 0.5**errors < 0.05)
    assert (pair.difference.low > 0) == distinct


def test_copies_add_no_certainty():
    correct = {"a": wrong_on([]), "b": wrong_on(range(5))}
    (plain,) = compare_pairs(correct, IMAGES)
    (copied,) = compare_pairs(
        {name: hits.repeat(6, axis=1) for name, hits in correct.items()}, IMAGES.repeat(6)
    )
    assert plain.sign_flip_p == copied.sign_flip_p == 0.0625
    assert (
        copied.difference.low == pytest.approx(plain.difference.low, abs=1e-3) and copied.difference.low < 0
    )


@pytest.mark.parametrize("copies", [False, True])
def test_equally_good_models_are_told_apart_in_at_most_six_per_cent_of_studies(copies):
    rng, p_values = np.random.default_rng(0), []
    for _ in range(1000):
        groups = np.repeat(np.arange(30), np.ceil(rng.lognormal(1, 1, 30)).astype(int))
        first, second = rng.random((2, len(groups))) < rng.beta(2, 0.4, (2, 30))[:, groups]
        repeats = rng.integers(1, 12, len(groups)) if copies else 1
        p_values.append(sign_flip_test((first * 1.0 - second).repeat(repeats), groups.repeat(repeats)))
    rejected = np.mean(np.array(p_values) < 0.05)
    print(f"rejected: {rejected:.1%}")
    assert 0.02 <= rejected <= 0.06


def test_the_difference_is_the_mean_over_seeds():
    (pair,) = compare_pairs({"a": wrong_on([], []), "b": wrong_on(range(4), range(12))}, IMAGES)
    assert (pair.difference.value, pair.only_first) == (8 / 400, 4)
    assert compare_pairs({"a": wrong_on([])}, IMAGES) == []


def test_repeats_skip_what_a_run_leaves_undefined_and_estimates_lie_flat():
    class Run(Figures):
        score: Estimate
        names: list[str]

    values = [0.5, None, 1.0]
    mean = Run.average([Run(score=Estimate(value=value, low=0), names=["x"]) for value in values])
    assert mean.model_dump() == {"score": 0.75, "score_low": 0, "score_high": None, "names": ["x"]}
    assert Run.model_validate(mean.model_dump()) == mean
    assert spread(values) == pytest.approx(np.std([0.5, 1], ddof=1))
    assert spread(values[:1]) is None
