"""Set the temperature, both referral thresholds and the rule for scans, on validation images alone."""

from functools import partial

import numpy as np
from scipy.optimize import minimize, minimize_scalar

from tumorbench.arrays import Floats, Rows
from tumorbench.models.card import ScanRule
from tumorbench.models.referral import Thresholds, calibrate, margin
from tumorbench.statistics.ranking import auroc

FAMILIAR_SHARE = 0.995  # of the validation images count as familiar
MOST_CLOSE_CALLS = 0.1  # as a share of the validation images
LEAST_MARGIN = 0.1  # a smaller lead is always a close call
LOG_TEMPERATURES = (-3, 3)
USUAL_OFFSET = 2  # the spread of the prior on a scan rule's offset, in logits


def _loss(logits: Floats, labels: Rows, log_temperature: float) -> float:
    """As in Platt scaling, the targets allow for one unseen error; otherwise a small validation set without
    errors would push every probability to 1."""
    count, classes = logits.shape
    targets = (np.eye(classes)[labels] * count + 1 / classes) / (count + 1)
    return float(-(targets * np.log(calibrate(logits, np.exp(log_temperature)) + 1e-300)).sum())


def fit_temperature(logits: Floats, labels: Rows) -> float:
    """The temperature with the least validation loss."""
    return float(
        np.exp(minimize_scalar(partial(_loss, logits, labels), bounds=LOG_TEMPERATURES, method="bounded").x)
    )


def fit_scan_rule(logits: Floats, labels: Rows, healthy: int | None) -> ScanRule | None:
    """The offset with the least loss on the validation scans. It stays near 0 while they are few."""
    if not len(labels):
        return None
    clear = labels == healthy
    if clear.all() or not clear.any():
        return ScanRule(offset=0, detection_auroc=None)
    is_healthy = np.arange(logits.shape[1]) == healthy

    def loss(values: Floats) -> float:
        offset, log_temperature = values
        return _loss(logits + offset * is_healthy, labels, log_temperature) + (offset / USUAL_OFFSET) ** 2 / 2

    offset, _ = minimize(loss, [0, 0], bounds=[(None, None), LOG_TEMPERATURES]).x
    return ScanRule(offset=offset, detection_auroc=auroc(logits[clear, healthy], logits[~clear, healthy]))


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
