"""How doubtful each label is."""

import numpy as np
import pandas as pd

from tumorbench.arrays import Floats, Mask, Rows

# One slice can be hard for good reasons. A wrong diagnosis makes all of a patient's slices look wrong.
OWN_SHARE = 1 / 3
DISPUTE = 0.5  # the chance that this label is the wrong one, of two that disagree


def doubt(chances: Floats, labels: Rows, people: Rows, disputes: list[Mask]) -> Floats:
    """From 0 to 1. `chances` are held-out probabilities of each class, and `people` number the patients."""
    own = pd.Series(1 - chances[np.arange(len(labels)), labels])
    shared = own.groupby([people, labels]).transform("mean")
    trust = 1 - (OWN_SHARE * own + (1 - OWN_SHARE) * shared).to_numpy()
    return 1 - trust * (1 - DISPUTE) ** np.sum(disputes, axis=0)


def labels_of_copies(links: pd.DataFrame, labels: Rows, included: Mask) -> list[list[int]]:
    """For each image, the other labels that its copies have."""
    copies, first = links[links["kind"] == "copy"], np.arange(len(labels))
    first[copies["b"]] = copies["a"]  # each copy links to the first of its set
    found = pd.Series(labels[included]).groupby(first[included]).agg(set).to_dict()
    return [sorted(found.get(head, set()) - {label}) for head, label in zip(first, labels, strict=True)]
