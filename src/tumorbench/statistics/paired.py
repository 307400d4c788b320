"""Which models differ by more than chance, judged on the images that both were tested on."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests

from tumorbench.arrays import Mask, Rows
from tumorbench.statistics.figures import Estimate, Figures
from tumorbench.statistics.intervals import cluster_test

LEVEL = 0.05


class Pair(Figures):
    first: str
    second: str
    difference: Estimate  # in accuracy, the first's less the second's
    only_first: int  # images that the first gets right and the second wrong
    only_second: int
    bootstrap_p: float
    mcnemar_p: float
    bootstrap_p_holm: float
    mcnemar_p_holm: float
    distinct: bool


def compare_pairs(correct: Mapping[str, Mask], groups: Rows) -> list[Pair]:
    """Test every pair of models, given each one's seeds x images of right answers.

    The bootstrap uses each image's mean over seeds, and gives the verdict. McNemar's exact test needs one
    answer an image, so it uses the first seed; it ignores groups, and is there for comparison.
    """
    pairs: list[dict[str, Any]] = []
    for (first, ours), (second, theirs) in combinations(correct.items(), 2):
        differences = ours.mean(0) - theirs.mean(0)
        low, high, p_value = cluster_test(differences, groups)
        only_first, only_second = int((ours[0] & ~theirs[0]).sum()), int((theirs[0] & ~ours[0]).sum())
        pairs.append(
            {
                "first": first,
                "second": second,
                "difference": Estimate(value=differences.mean(), low=low, high=high),
                "only_first": only_first,
                "only_second": only_second,
                "bootstrap_p": p_value,
                "mcnemar_p": float(mcnemar([[0, only_first], [only_second, 0]]).pvalue),
            }
        )
    if not pairs:
        return []
    bootstrap, exact = (
        multipletests([pair[test] for pair in pairs], method="holm")[1].tolist()
        for test in ("bootstrap_p", "mcnemar_p")
    )
    return [
        Pair(**pair, bootstrap_p_holm=by_group, mcnemar_p_holm=by_image, distinct=by_group < LEVEL)
        for pair, by_group, by_image in zip(pairs, bootstrap, exact, strict=True)
    ]
