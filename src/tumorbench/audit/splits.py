"""Assign images to training, validation and test, as a table. No file is moved."""

from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tumorbench.errors import UserError

Numbers = NDArray[np.int64]
TEST_SHARE = 0.2  # of a single grouped split
# Shares of what is not tested: the first makes 70 / 10 / 20, and the second is the hybrid paper's.
VALIDATION = {"grouped": 0.125, "published": 0.2}


def deal(labels: Numbers, groups: Numbers, shares: list[float], least: list[int], seed: int) -> Numbers:
    """Each image's part: whole groups, dealt so that every part gets its share of every class.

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


def _hold_out(labels: Numbers, groups: Numbers, roles: NDArray[np.str_], share: float, seed: int) -> None:
    pool = np.flatnonzero(roles == "train")
    roles[pool[deal(labels[pool], groups[pool], [1 - share, share], [1, 1], seed) == 1]] = "val"


def _published(
    images: pd.DataFrame, labels: Numbers, grouped_validation: bool, share: float, seed: int
) -> NDArray[np.str_]:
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


def _grouped(
    images: pd.DataFrame, labels: Numbers, folds: int, share: float, seed: int
) -> list[NDArray[np.str_]]:
    _require_groups(
        images, max(folds, 3) + (folds == 2), f"{folds} folds" if folds > 1 else "a grouped split"
    )
    groups = images["group"].to_numpy(np.int64)
    if folds == 1:
        parts = deal(labels, groups, [TEST_SHARE, 1 - TEST_SHARE], [1, 2], seed)
    else:  # whichever part is tested, two groups of each class remain: to train on, and to validate on
        parts = deal(labels, groups, [1 / folds] * folds, [2 if folds == 2 else 1] * folds, seed)
    assigned = [np.where(parts == fold, "test", "train") for fold in range(folds)]
    for fold, roles in enumerate(assigned):
        _hold_out(labels, groups, roles, share, seed + 1 + fold)
    return assigned


def split(
    images: pd.DataFrame,
    kind: str,
    folds: int,
    seed: int,
    grouped_validation: bool = True,
    validation: float | Literal["auto"] = "auto",
) -> pd.DataFrame:
    """A column `fold_<k>` of roles for each fold, from the columns `label`, `split` and `group`."""
    labels, classes = pd.factorize(images["label"], sort=True)
    if len(classes) < 2 or "" in classes:
        raise UserError("A study needs two or more classes, and a label for every image.")
    share = VALIDATION[kind] if validation == "auto" else validation
    if kind == "published":
        assigned = [_published(images, labels, grouped_validation, share, seed)]
    else:
        assigned = _grouped(images, labels, folds, share, seed)
    for roles in assigned:
        if absent := sorted(set(classes) - set(images["label"][roles == "train"])):
            raise UserError(f"No training image is left for: {', '.join(absent)}.")
        if "val" not in roles or "test" not in roles:
            raise UserError("The groups are too large to split: none is left for validation or testing.")
    return pd.DataFrame({f"fold_{fold}": roles for fold, roles in enumerate(assigned)})


def caveats(images: pd.DataFrame, roles: pd.DataFrame) -> list[str]:
    """What a reader of the scores should know about this split, in plain words."""
    notes = []
    for label, members in images.groupby("label"):
        share = members["group"].value_counts(normalize=True).iloc[0]
        if share > TEST_SHARE:
            notes.append(
                f"One group holds {share:.0%} of the class {label}, so the parts cannot be evenly stratified."
            )
        for role, name in (("val", "validation"), ("test", "test")):
            if not (roles.loc[members.index] == role).any().all():
                notes.append(f"A {name} set has no image of the class {label}.")
    tested = images["group"][(roles == "test").any(axis=1)].nunique()
    if tested < 30:
        notes.append(f"Only {tested} groups are tested, so the intervals are rough.")
    return notes
