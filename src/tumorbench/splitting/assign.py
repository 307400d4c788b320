"""Assign images to training, validation and test, as a table. No file is moved."""

import numpy as np
import pandas as pd

from tumorbench.arrays import Rows
from tumorbench.audit.result import Audit
from tumorbench.datasets.bundle import content_keys
from tumorbench.datasets.dataset import FOLD, GROUP, OPTIONAL_COLUMNS, VALIDATES, Dataset
from tumorbench.datasets.names import normalise_split
from tumorbench.errors import UserError
from tumorbench.files import digest
from tumorbench.spelling import natural_order
from tumorbench.splitting.pinned import joined_groups, pinned_folds, pinned_roles
from tumorbench.splitting.settings import Splitting
from tumorbench.splitting.split import Roles, Split, SplitSummary, require_usable

TEST_SHARE = 0.2  # of a single grouped split


def make_split(dataset: Dataset, audit: Audit, settings: Splitting, has_reference: bool) -> Split:
    """`dataset` is an open bundle."""
    images = dataset.table.filter(["label", "split", *OPTIONAL_COLUMNS])
    images["group"] = joined_groups(audit.images["group"], images.get(GROUP))
    roles = assign_roles(images, settings)
    # Neither the files' names nor their order count, so that a pinned split keeps its fingerprint.
    cases = sorted(zip(content_keys(dataset), images["label"], roles.T.tolist(), strict=True))
    summary = SplitSummary(
        **settings.model_dump(include={"kind", "grouped_validation"}),
        folds=len(roles),
        has_reference=has_reference,
        fingerprint=digest(cases)[:12],
        caveats=caveats(images, roles),
    )
    return Split(
        summary,
        labels=images["label"].map(dataset.classes.index).to_numpy(),
        groups=images["group"].to_numpy(),
        patient_known=(audit.images["patient"] != "").to_numpy(),
        matched=images.index.isin(audit.matches["row"]),
        roles=roles,
    )


def stratified_group_split(
    labels: Rows, groups: Rows, shares: list[float], least: list[int], seed: int
) -> Rows:
    """Each image's part: whole groups, placed so that every part gets its share of every class.

    Each part gets at least `least` groups of each class, if there are enough.

    Each group goes to the part that is furthest from full in its classes. Going roughly from large to
    small gives every part its share of each size; in random order, a small part collects the small groups.
    """
    _, group_of = np.unique(groups, return_inverse=True)
    counts = pd.crosstab(group_of, labels).to_numpy().astype(float)
    counts /= counts.sum(0)  # groups x classes, as shares of each class
    wanted = np.array(shares)[:, None]
    order = np.argsort(-counts.sum(1) * np.random.default_rng(seed).lognormal(0, 0.3, len(counts)))
    main_class = counts.argmax(1)
    left = np.bincount(main_class, minlength=counts.shape[1])
    owed = np.repeat(np.array(least)[:, None], counts.shape[1], 1)  # parts x classes, in groups
    held = np.zeros(owed.shape)
    part_of = np.zeros(len(counts), np.int64)
    for group in order:
        mine, label = counts[group], main_class[group]
        fullness = ((held + mine / 2) / wanted) @ mine
        if left[label] <= owed[:, label].clip(0).sum():  # the last groups go where they are needed
            fullness[owed[:, label] <= 0] = np.inf
        part = part_of[group] = int(fullness.argmin())
        held[part] += mine
        owed[part, label] -= 1
        left[label] -= 1
    return part_of[group_of]


def _require_groups(images: pd.DataFrame, needed: int, purpose: str) -> None:
    found = images.groupby("label")["group"].nunique()
    if short := [f"{label} has {count}" for label, count in found.items() if count < needed]:
        raise UserError(
            f"Too few groups to split: {purpose} needs {needed} for each class, but {', '.join(short)}. "
            "A group is one patient, or one set of copies and neighbouring slices. "
            "Add patients, leave the class out, or use fewer folds."
        )


def _hold_out(labels: Rows, groups: Rows, roles: Roles, share: float, seed: int) -> None:
    pool = np.flatnonzero(roles == "train")
    roles[pool[stratified_group_split(labels[pool], groups[pool], [1 - share, share], [1, 1], seed) == 1]] = (
        "val"
    )


def _published(
    images: pd.DataFrame, labels: Rows, grouped_validation: bool, share: float, seed: int
) -> Roles:
    roles = images["split"].to_numpy("<U5", copy=True)
    if (roles == "").any() or "test" not in roles or "train" not in roles:
        raise UserError(
            "split=published needs every image in a published training, validation or test set, and this "
            "dataset does not have that. Use -S split=grouped."
        )
    groups = images["group"].to_numpy(np.int64) if grouped_validation else np.arange(len(images))
    if "val" in roles:
        # A published validation image whose group is also in training would reward memorising.
        roles[(roles == "val") & np.isin(groups, groups[roles == "train"])] = "train"
    if "val" not in roles:
        _require_groups(images.assign(group=groups)[roles == "train"], 2, "training with validation")
        _hold_out(labels, groups, roles, share, seed)
    return roles


def _grouped(images: pd.DataFrame, labels: Rows, folds: int, share: float, seed: int) -> list[Roles]:
    _require_groups(
        images, max(folds, 3) + (folds == 2), f"{folds} folds" if folds > 1 else "a grouped split"
    )
    groups = images["group"].to_numpy(np.int64)
    if folds == 1:
        parts = stratified_group_split(labels, groups, [TEST_SHARE, 1 - TEST_SHARE], [1, 2], seed)
    else:  # whichever part is tested, two groups of each class remain: to train on, and to validate on
        parts = stratified_group_split(
            labels, groups, [1 / folds] * folds, [2 if folds == 2 else 1] * folds, seed
        )
    return _with_validation(parts, folds, labels, groups, share, seed)


def _given_folds(images: pd.DataFrame, labels: Rows, settings: Splitting) -> list[Roles]:
    """The manifest's folds, in the order of their names."""
    names, groups = sorted(set(images[FOLD]), key=natural_order), images["group"].to_numpy(np.int64)
    if len(names) < 2 or any(map(normalise_split, names)):
        raise UserError(
            f"The manifest's fold column holds {', '.join(names[:5])}, and should name two or more folds. "
            "A column of train, val and test is headed split."
        )
    if settings.folds not in (1, len(names)):
        raise UserError(
            f"folds={settings.folds}, but the manifest's fold column gives {len(names)}. "
            f"Use -S folds={len(names)}, or rename the column to have new folds drawn."
        )
    parts = images[FOLD].map(names.index)
    if settings.kind == "grouped" and (spread := int((parts.groupby(groups).nunique() > 1).sum())):
        raise UserError(
            f"The manifest's folds leak: {spread:,} patients or sets of copies are in more than one (see "
            "`group` in artifacts/audit/images.csv). Rename the fold column to have new folds drawn. To keep "
            "these, with the leak reported:\n  dvc exp run -S split=published -S folds=1"
        )
    if VALIDATES in images:
        return pinned_folds(images, names, settings)
    return _with_validation(parts.to_numpy(), len(names), labels, groups, settings.validation, settings.seed)


def _with_validation(
    parts: Rows, folds: int, labels: Rows, groups: Rows, share: float, seed: int
) -> list[Roles]:
    assigned = [np.where(parts == fold, "test", "train") for fold in range(folds)]
    for fold, roles in enumerate(assigned):
        _hold_out(labels, groups, roles, share, seed + 1 + fold)
    return assigned


def assign_roles(images: pd.DataFrame, settings: Splitting) -> Roles:
    """Folds x images of train, val or test, from the columns `label`, `split`, `group` and any `fold`."""
    labels, classes = pd.factorize(images["label"], sort=True)
    if len(classes) < 2 or "" in classes:
        raise UserError("A study needs two or more classes, and a label for every image.")
    share, seed = settings.validation, settings.seed
    if FOLD in images and (images[FOLD] != "").any():
        assigned = _given_folds(images, labels, settings)
    elif GROUP in images and (images["split"] != "").any():
        assigned = [pinned_roles(images, settings)]
    elif settings.kind == "published":
        assigned = [_published(images, labels, settings.grouped_validation, share, seed)]
    else:
        assigned = _grouped(images, labels, settings.folds, share, seed)
    require_usable(np.stack(assigned), labels, list(classes), "The groups are too large to split")
    return np.stack(assigned)


def caveats(images: pd.DataFrame, roles: Roles) -> list[str]:
    """What a reader of the scores should know about this split, in plain words."""
    notes = []
    for label, members in images.groupby("label"):
        share = members["group"].value_counts(normalize=True).iloc[0]
        if share > TEST_SHARE:
            notes.append(
                f"One group holds {share:.0%} of the class {label}, so the parts cannot be evenly stratified."
            )
        for role, name in (("val", "validation"), ("test", "test")):
            if not (roles[:, members.index] == role).any(1).all():
                notes.append(f"A {name} set has no image of the class {label}.")
    return notes
