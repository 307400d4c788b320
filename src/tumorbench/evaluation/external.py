"""A second dataset to test on, less whatever the models may have seen."""

import numpy as np

from tumorbench.audit.run import overlap
from tumorbench.data.dataset import Dataset
from tumorbench.data.store import Rows


def unseen_part(
    dataset: Dataset, seen: Rows, other: Dataset, reference: Dataset | None
) -> tuple[Dataset, Rows, dict[str, int]]:
    """What is left of `other`, its groups, and how much went.

    An image goes if its class is unknown, or if a chain of copies, neighbouring slices and patients ties
    it to one of the `seen` rows of `dataset`.
    """
    ours, theirs = overlap(dataset, other, reference)
    known = other.table["label"].isin(dataset.classes).to_numpy()
    tied = np.isin(theirs, ours[seen])
    kept = known & ~tied
    counts = {
        "images": len(other),
        "removed_overlap": int(tied.sum()),
        "removed_other_class": int((~known & ~tied).sum()),
        "kept": int(kept.sum()),
    }
    return Dataset(other.root, other.table[kept].reset_index(drop=True)), theirs[kept], counts
