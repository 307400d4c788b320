"""Pack a second dataset to test on, less whatever the models may have seen."""

from pathlib import Path

import numpy as np

from tumorbench.arrays import Mask
from tumorbench.audit.run import overlap
from tumorbench.datasets.about import About
from tumorbench.datasets.dataset import Dataset
from tumorbench.evaluation.external import GROUPS, STORE, SUMMARY, ExternalSummary
from tumorbench.store.pack import pack
from tumorbench.store.store import Framing


def pack_unseen(
    dataset: Dataset,
    seen: Mask,
    other: Dataset,
    reference: Dataset | None,
    about: About,
    framing: Framing,
    folder: Path,
) -> ExternalSummary:
    """An image of `other` goes if its class is unknown, or if a chain of copies, neighbouring slices and
    patients ties it to one of the `seen` images of `dataset`."""
    ours, theirs = overlap(dataset, other, reference)
    known = other.table["label"].isin(dataset.classes).to_numpy()
    tied = np.isin(theirs, ours[seen])
    kept = known & ~tied
    summary = ExternalSummary(
        title="a local dataset" if about.private else about.title,
        credit=about.credit,
        images=len(other),
        removed_overlap=tied.sum(),
        removed_other_class=(~known & ~tied).sum(),
        kept=kept.sum(),
    )
    summary.save(folder / SUMMARY)
    np.save(folder / GROUPS, theirs[kept])
    if kept.any():
        unseen = Dataset(other.root, other.table[kept].reset_index(drop=True))
        pack(unseen, {}, dataset.classes, framing, about, folder / STORE)
    return summary
