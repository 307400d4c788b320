"""Score each held-out image once. Every metric, test and chart is computed from this table."""

from typing import Any

import numpy as np
import pandas as pd

from tumorbench.data.store import Rows, Store
from tumorbench.models.checkpoint import Checkpoint, Verdicts
from tumorbench.models.referral import calibrate, margin

EVIDENCE = ["evidence_magnitude", "evidence_outside", "evidence_positive"]


def _table(verdicts: Verdicts, fold: int, role: str, store: Store, rows: Rows, groups: Rows) -> pd.DataFrame:
    columns: dict[str, Any] = {"fold": fold, "role": role, "row": rows, "group": groups[rows]}
    columns["label"] = store.labels[rows]
    for prefix, values in (("p", verdicts.probabilities), ("q", verdicts.calibrated)):
        columns |= {f"{prefix}_{index}": column for index, column in enumerate(values.T)}
    columns |= {"unfamiliar": verdicts.unfamiliar, "close_call": verdicts.close_call}
    return pd.DataFrame(columns | dict(zip(EVIDENCE, verdicts.evidence.T, strict=False)))


def score(checkpoint: Checkpoint, role: str, store: Store, rows: Rows, groups: Rows) -> pd.DataFrame:
    return _table(checkpoint.judge(store.images, rows), checkpoint.card.fold, role, store, rows, groups)


def validation_scores(
    checkpoint: Checkpoint, saved: dict[str, Any], store: Store, groups: Rows
) -> pd.DataFrame:
    """The scores that training saved, which under a final fit come from the run before it."""
    rows, logits = np.array(saved["rows"]), np.array(saved["log_probabilities"])
    thresholds = checkpoint.card.thresholds
    calibrated = calibrate(logits, thresholds.temperature)
    close = margin(calibrated) < thresholds.close_call
    verdicts = Verdicts(calibrate(logits, 1.0), calibrated, np.zeros_like(close), close, logits[:, :0])
    return _table(verdicts, checkpoint.card.fold, "val", store, rows, groups)
