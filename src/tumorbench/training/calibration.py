"""Set the temperature and both referral thresholds, on validation images alone."""

import numpy as np
from scipy.optimize import minimize_scalar

from tumorbench.arrays import Floats, Rows
from tumorbench.models.referral import Thresholds, calibrate, margin

FAMILIAR_SHARE = 0.995  # of the validation images count as familiar
MOST_CLOSE_CALLS = 0.1  # as a share of the validation images
LEAST_MARGIN = 0.1  # a smaller lead is always a close call


def fit_temperature(logits: Floats, labels: Rows) -> float:
    """The temperature with the least validation loss.

    As in Platt scaling, the targets allow for one unseen error; otherwise a small validation set without
    errors would push every probability to 1.
    """
    count, classes = logits.shape
    targets = (np.eye(classes)[labels] * count + 1 / classes) / (count + 1)

    def loss(log_temperature: float) -> float:
        return float(-(targets * np.log(calibrate(logits, np.exp(log_temperature)) + 1e-300)).sum())

    return float(np.exp(minimize_scalar(loss, bounds=(-3, 3), method="bounded").x))


def fit_thresholds(logits: Floats, labels: Rows, distances: Floats) -> Thresholds:
    """A close call is a margin below that of the median validation error."""
    temperature = fit_temperature(logits, labels)
    margins = margin(calibrate(logits, temperature))
    errors = margins[logits.argmax(1) != labels]
    close = min(np.median(errors), np.quantile(margins, MOST_CLOSE_CALLS)) if len(errors) else 0
    # A few validation images say little about the tail, so the limit is never near their median.
    unfamiliar = max(np.quantile(distances, FAMILIAR_SHARE, method="higher"), 1.5 * np.median(distances))
    return Thresholds(
        temperature=temperature, unfamiliar=float(unfamiliar), close_call=float(max(close, LEAST_MARGIN))
    )
