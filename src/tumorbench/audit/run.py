"""Audit a dataset for leaks: its groups, what it inherits from a reference, and the findings."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from tumorbench.arrays import Mask, Rows
from tumorbench.audit.copies import Pair
from tumorbench.audit.links import KINDS, list_links
from tumorbench.audit.masks import Masks, load_masks, transfer
from tumorbench.audit.result import Audit, AuditSummary
from tumorbench.audit.shortcut import measure_shortcut
from tumorbench.audit.ties import Ties, find_ties, trace
from tumorbench.datasets.dataset import Dataset

__all__ = ["Audit", "audit", "load_masks", "overlap"]

TRANSFORM = ["xx", "xy", "x0", "yx", "yy", "y0"]
REFERENCE_PREFIX = "reference:"


def audit(dataset: Dataset, reference: Dataset | None = None) -> Audit:
    """Group the images by their pixels and patient ids. Copies of `reference` inherit its ids and masks."""
    count = len(dataset)
    ties = find_ties([dataset], reference)
    images = dataset.table[["path", "label", "split"]].reset_index(drop=True)
    images = images.assign(group=ties.group[:count], patient=_patients(ties, dataset, reference))
    matches = _matches(ties, count)
    images["reference_label"] = theirs = _reference_labels(dataset, reference, matches)
    links = list_links(ties, count)

    labels = images["label"].to_numpy()
    tested = images[images["split"] == "test"]
    trained = images[images["split"].isin(["train", "val"])]
    known_share = (images["patient"] != "").groupby(labels).mean()
    summary = AuditSummary(
        images=count,
        groups=images["group"].nunique(),
        largest_group=int(images["group"].value_counts().max()),
        matched_to_reference=len(matches),
        test_images=len(tested),
        test_leaked=int(tested["group"].isin(trained["group"]).sum()),
        label_conflicts=int((images["label"].groupby(ties.slice[:count]).nunique() > 1).sum()),
        reference_label_conflicts=int(((theirs != "") & (theirs != labels)).sum()),
        patient_known_share={label: float(share) for label, share in known_share.items()},
        links={kind: int((links["kind"] == kind).sum()) for kind in KINDS},
        shortcut=measure_shortcut(dataset, ties.shapes[:count], ties.group[:count]),
    )
    images = images.rename(columns={"split": "published_split"})
    return Audit(summary, images, matches, links, Masks.pack(_masks(ties, dataset, reference)))


def overlap(
    dataset: Dataset, other: Dataset, reference: Dataset | None = None, shared_ids: bool = True
) -> tuple[Rows, Rows]:
    """The group of each image of `dataset`, and of `other`, when the two are audited as one.

    `np.isin(theirs, ours[rows])` marks the images of `other` that are tied to those rows. The numbers are
    not those of `audit(dataset)`, since an image of `other` can join two of its groups. An id that both
    have is one person, unless `shared_ids` is false.
    """
    group = find_ties([dataset, other], reference, shared_ids).group
    return group[: len(dataset)], group[len(dataset) : len(dataset) + len(other)]


def _column(name: str, dataset: Dataset, reference: Dataset | None) -> list[str]:
    return [*dataset.table[name], *([] if reference is None else reference.table[name])]


def _inherited(ties: Ties, values: list[str], count: int) -> list[Pair]:
    """A pair from each of the first `count` images that lacks a value to a copy that has one."""
    routes = trace(ties.copies, [row for row, value in enumerate(values) if value])
    return [routes[row] for row in range(count) if row in routes and not values[row]]


def _patients(ties: Ties, dataset: Dataset, reference: Dataset | None) -> list[str]:
    count, names = len(dataset), _column("patient", dataset, reference)
    prefix = REFERENCE_PREFIX
    while any(name.startswith(prefix) for name in names[:count]):
        prefix = f"_{prefix}"
    patients = names[:count]
    for pair in _inherited(ties, names, count):
        patients[pair.a] = names[pair.b] if pair.b < count else prefix + names[pair.b]
    return patients


def _masks(ties: Ties, dataset: Dataset, reference: Dataset | None) -> Iterator[tuple[int, Mask]]:
    count, tested = len(dataset), (dataset.table["split"] == "test").tolist()
    is_scan = dataset.is_scan
    for pair in _inherited(ties, _column("mask", dataset, reference), count):
        if is_scan[pair.a]:
            continue
        if pair.b < count and tested[pair.b] and not tested[pair.a]:
            continue  # a test image's own mask must not reach training through a copy
        source = (
            dataset.mask(pair.b) if pair.b < count or reference is None else reference.mask(pair.b - count)
        )
        if source is not None:
            mask = transfer(source, pair.transform)
            if mask.any() or not source.any():  # a tumour that was cropped away must not read as no tumour
                yield pair.a, mask


def _matches(ties: Ties, count: int) -> pd.DataFrame:
    routes = trace(ties.copies, range(count, len(ties.slice)))
    pairs = [routes[row] for row in range(count) if row in routes]
    # Adding zero turns -0.0 into 0.0.
    rows = [(p.a, p.b - count, p.score, *(p.transform[:2].ravel().round(4) + 0.0)) for p in pairs]
    return pd.DataFrame(rows, columns=["row", "reference_row", "score", *TRANSFORM])


def _reference_labels(dataset: Dataset, reference: Dataset | None, matches: pd.DataFrame) -> np.ndarray:
    """Each image's label in the reference, or "". Datasets with no class in common have none."""
    labels = np.full(len(dataset), "", object)
    if reference is not None and set(dataset.classes) & set(reference.classes):
        theirs = reference.table["label"].to_numpy()[matches["reference_row"].to_numpy(np.int64)]
        labels[matches["row"].to_numpy(np.int64)] = theirs
    return labels
