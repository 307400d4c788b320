import numpy as np
import pytest
from scipy import stats
from scipy.stats import norm
from sklearn.metrics import roc_auc_score
from statsmodels.stats.proportion import proportion_confint

from tumorbench.statistics.figures import Estimate
from tumorbench.statistics.intervals import cluster_interval, wilson


@pytest.mark.parametrize(
    ("successes", "total", "expected"),
    [(2395, 2414, (0.9877, 0.9950)), (743, 755, (0.9724, 0.9909)), (487, 487, (0.9922, 1))],
)
def test_wilson_gives_the_published_intervals(successes, total, expected):
    assert wilson(successes, total) == pytest.approx(expected, abs=5e-5)


@pytest.mark.parametrize(("successes", "total"), [(0, 1), (1, 1), (0, 40), (3, 7), (999, 1000)])
def test_wilson_agrees_with_statsmodels(successes, total):
    assert wilson(successes, total) == pytest.approx(proportion_confint(successes, total, method="wilson"))


@pytest.mark.parametrize(
    ("count", "log_size", "accuracy", "correlation", "least"),
    [(25, 1, 0.9, 0.3, 0.93), (60, 1, 0.7, 0.5, 0.93), (200, 1, 0.95, 0.2, 0.93), (40, 2, 0.98, 0.5, 0.9)],
)
def test_coverage_with_correlated_groups_of_skewed_sizes(count, log_size, accuracy, correlation, least):
    rng, strength, covered = np.random.default_rng(1), 1 / correlation - 1, []
    for _ in range(600):
        groups = np.repeat(np.arange(count), np.ceil(rng.lognormal(log_size, 1, count)).astype(int))
        hits = (
            rng.random(len(groups)) < rng.beta(accuracy * strength, (1 - accuracy) * strength, count)[groups]
        )
        intervals = cluster_interval(hits, groups), wilson(hits.sum(), len(hits))
        covered.append([low <= accuracy <= high for low, high in intervals])
    by_group, by_image = np.mean(covered, 0)
    print(f"coverage: {by_group:.3f} by group, {by_image:.3f} by image")
    assert least <= by_group <= 0.97  # the range that the docs state
    assert by_image < by_group - 0.1


def test_independent_images_give_wilsons_interval():
    hits = np.arange(1000) < 930
    assert cluster_interval(hits, np.arange(1000)) == pytest.approx(wilson(930, 1000), abs=1e-3)


def test_copies_add_no_certainty():
    hits, groups = np.arange(200) < 170, np.arange(200)
    assert cluster_interval(hits.repeat(10), groups.repeat(10)) == pytest.approx(wilson(170, 200), abs=2e-3)


def test_continuous_values_give_students_interval():
    values = np.random.default_rng(0).normal(0.05, 0.1, 400)
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert cluster_interval(values, np.arange(400), floor=-1) == pytest.approx(tuple(expected), abs=5e-4)


def test_equal_values_count_each_group_once():
    groups = np.arange(20).repeat(5)
    low = proportion_confint(20, 20, method="wilson")[0]
    assert cluster_interval(np.ones(100), groups) == pytest.approx((low, 1))
    assert cluster_interval(np.zeros(100), groups) == pytest.approx((0, 1 - low))
    assert cluster_interval(np.zeros(100), groups, floor=-1) == pytest.approx((low - 1, 1 - low))


def test_one_group_or_none_says_nothing():
    assert cluster_interval([1, 0, 1], [7, 7, 7]) == cluster_interval([], []) == wilson(0, 0) == (0, 1)


def test_one_win_among_ties_is_not_a_lead():
    assert cluster_interval(np.arange(200) == 0, np.arange(200), floor=-1)[0] < 0


def test_auroc_agrees_with_scikit_learn_on_ties():
    positive = np.arange(80) < 30
    scores = np.random.default_rng(0).integers(5, size=80) + positive
    assert Estimate.of_auroc(positive, scores, np.arange(80)).value == pytest.approx(
        roc_auc_score(positive, scores)
    )


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize(("groups", "shift"), [(30, 0.5), (100, 2.0)])
def test_the_interval_of_an_auroc_covers_the_truth_when_groups_move_together(paired, groups, shift):
    random, truth, covered = np.random.default_rng(0), norm.cdf(shift / 2**0.5), []
    for _ in range(400):
        member = np.repeat(np.arange(groups), 2 * random.integers(1, 6, groups))
        positive = (np.arange(len(member)) if paired else member) % 2 == 0
        scores = (
            0.6 * random.normal(size=groups)[member]
            + 0.8 * random.normal(size=len(member))
            + shift * positive
        )
        found = Estimate.of_auroc(positive, scores, member)
        covered.append(found.low <= truth <= found.high)
    assert 0.92 <= np.mean(covered) <= 0.985


def test_a_perfect_auroc_is_no_surer_than_its_groups_allow():
    found = Estimate.of_auroc(np.arange(600) < 300, -np.arange(600), np.arange(600) // 30)
    assert found.high == 1 and found.low < 0.8
