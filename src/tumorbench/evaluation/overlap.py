"""Pack a second dataset to test on, less whatever the models may have seen."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from tumorbench.arrays import Rows
from tumorbench.datasets.about import About
from tumorbench.datasets.dataset import Dataset
from tumorbench.evaluation.external import GROUPS, PATIENTS, STORE, SUMMARY, ExternalSummary
from tumorbench.spelling import spelling_key
from tumorbench.store.pack import pack
from tumorbench.store.store import Framing


def pack_unseen(
    other: Dataset,
    groups: Rows,
    seen_groups: Rows,
    classes: list[str],
    about: About,
    framing: Framing,
    folder: Path,
) -> ExternalSummary:
    """An image goes if its class is unknown, or if the study trains or validates on its group."""
    spelt_here = {spelling_key(name): name for name in classes}
    labels = other.table["label"].map(spelling_key).map(spelt_here)
    known, tied = labels.notna().to_numpy(), np.isin(groups, seen_groups)
    kept = known & ~tied
    summary = ExternalSummary(
        title="a local dataset" if about.private else about.title,
        credit=about.credit,
        licence=about.licence,
        images=len(other),
        removed_overlap=tied.sum(),
        removed_other_class=(~known & ~tied).sum(),
        kept=kept.sum(),
    )
    summary.save(folder / SUMMARY)
    np.save(folder / GROUPS, groups[kept])
    np.save(folder / PATIENTS, pd.factorize(other.table["patient"][kept].replace("", None))[0])
    if kept.any():
        unseen = replace(other, table=other.table.assign(label=labels)[kept].reset_index(drop=True))
        pack(unseen, {}, classes, framing, about, folder / STORE)
    return summary
