"""The shortcut check: does a model stop seeing a tumour once the tumour is painted out?"""

from typing import Self

import numpy as np

from tumorbench.arrays import Floats
from tumorbench.evaluation.scores import Scores
from tumorbench.models.card import LEAST_AUROC
from tumorbench.statistics.figures import Estimate, Figures, Share


class Erasure(Figures):
    """Without a healthy class, a model sees the tumour if it gives the tumour's class."""

    images: int
    auroc: Estimate  # of the control against the erased image. 0.5 if the tumour makes no difference
    seen_when_erased: Share
    seen_in_control: Share

    @classmethod
    def of(cls, scores: Scores, healthy: int | None) -> Self | None:
        erased, control = scores.of("erased"), scores.of("control")
        if not len(erased):
            return None
        both = Scores.joined([control, erased])
        has_tumour = np.arange(len(both)) < len(control)

        def seen(part: Scores) -> Share:
            return Share.of(part.correct if healthy is None else part.predicted != healthy, part.groups)

        return cls(
            images=len(erased),
            auroc=Estimate.of_auroc(has_tumour, tumour_chances(both, healthy), both.groups),
            seen_when_erased=seen(erased),
            seen_in_control=seen(control),
        )

    @property
    def passed(self) -> bool:
        return (self.auroc.value or 0) >= LEAST_AUROC


def tumour_chances(scores: Scores, healthy: int | None) -> Floats:
    """The calibrated probability of any tumour or, without a healthy class, of the image's own class."""
    chances = scores.predictions.calibrated
    if healthy is None:
        return chances[np.arange(len(scores)), scores.labels]
    return np.delete(chances, healthy, axis=1).sum(1)
