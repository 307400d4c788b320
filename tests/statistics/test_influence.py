import numpy as np
import pytest
from sklearn.metrics import f1_score, roc_auc_score

from tumorbench.statistics.influence import auroc_pseudo_values, f1_pseudo_values
from tumorbench.statistics.intervals import cluster_interval


def simulated(random, groups):
    """Three classes. A group has one, and its images share most of their noise."""
    member = np.repeat(np.arange(groups), np.ceil(random.lognormal(1, 0.8, groups)).astype(int))
    labels = (np.arange(groups) % 3)[member]
    noise = random.normal(0, 0.8, (groups, 3))[member] + random.normal(0, 0.6, (len(member), 3))
    return labels, 2 * np.eye(3)[labels] + noise, member


def macro(kind, labels, scores):
    if kind == "f1":
        return np.mean([f1_pseudo_values(labels == c, scores.argmax(1) == c) for c in range(3)], axis=0)
    return np.mean([auroc_pseudo_values(labels == c, scores[:, c]) for c in range(3)], axis=0)


def oracle(kind, labels, scores):
    if kind == "f1":
        return f1_score(labels, scores.argmax(1), average="macro")
    return np.mean([roc_auc_score(labels == c, scores[:, c]) for c in range(3)])


@pytest.mark.parametrize("kind", ["f1", "auroc"])
def test_pseudo_values_are_the_jackknifes(kind):
    labels, scores, _ = simulated(np.random.default_rng(0), 30)
    count, whole = len(labels), oracle(kind, labels, scores)
    without = [oracle(kind, np.delete(labels, row), np.delete(scores, row, 0)) for row in range(count)]
    values = macro(kind, labels, scores)
    assert values.mean() == pytest.approx(whole)
    assert values == pytest.approx(count * whole - (count - 1) * np.array(without), abs=0.06)


@pytest.mark.parametrize("kind", ["f1", "auroc"])
def test_intervals_by_group_cover_the_truth(kind):
    random = np.random.default_rng(1)
    truth, covered = oracle(kind, *simulated(random, 60_000)[:2]), []
    for _ in range(300):
        labels, scores, member = simulated(random, 45)
        low, high = cluster_interval(macro(kind, labels, scores), member)
        covered.append(low <= truth <= high)
    print(f"\nmacro {kind}: {np.mean(covered):.1%}")
    assert 0.91 < np.mean(covered) < 0.99
