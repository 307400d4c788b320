"""Whether a model's confidence can be taken at its word."""

import numpy as np
import pandas as pd

from tumorbench.arrays import Floats, Rows

BINS = 15


def reliability(probabilities: Floats, labels: Rows) -> pd.DataFrame:
    """`images`, mean `confidence` and `accuracy` in each occupied bin of the top probability."""
    confidence = probabilities.max(1)
    bins = np.clip(np.ceil(confidence * BINS).astype(int) - 1, 0, BINS - 1)
    _, member, images = np.unique(bins, return_inverse=True, return_counts=True)
    return pd.DataFrame(
        {
            "images": images,
            "confidence": np.bincount(member, confidence) / images,
            "accuracy": np.bincount(member, probabilities.argmax(1) == labels) / images,
        }
    )


def calibration_error(probabilities: Floats, labels: Rows) -> float:
    """ECE: the mean gap between confidence and accuracy."""
    table = reliability(probabilities, labels)
    return float(np.average((table["confidence"] - table["accuracy"]).abs(), weights=table["images"]))


def brier(probabilities: Floats, labels: Rows) -> float:
    """The squared error summed over classes: 0 is perfect, and 2 is sure and wrong every time."""
    return float(((probabilities - np.eye(probabilities.shape[1])[labels]) ** 2).sum(1).mean())
