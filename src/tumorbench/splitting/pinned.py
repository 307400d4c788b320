"""The split of a manifest that `tumorbench split` wrote: taken as it is, once it is seen not to leak."""

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import DisjointSet

from tumorbench.arrays import Rows
from tumorbench.datasets.dataset import FOLD, VALIDATES
from tumorbench.errors import UserError, refuse
from tumorbench.splitting.settings import Splitting
from tumorbench.splitting.split import Roles


def joined_groups(audited: pd.Series, pinned: pd.Series | None) -> Rows:
    """Images are in one group if either the audit or the manifest says so."""
    if pinned is None:
        return audited.to_numpy()
    groups = DisjointSet([*audited, *pinned])
    for ours, theirs in zip(audited[pinned != ""], pinned[pinned != ""], strict=True):
        groups.merge(ours, theirs)
    return pd.factorize(audited.map(groups.__getitem__))[0]


def pinned_roles(images: pd.DataFrame, settings: Splitting) -> Roles:
    if settings.folds > 1:
        raise UserError(
            f"folds={settings.folds}, but the manifest pins one split. Use -S folds=1, or delete its split "
            "column to have folds drawn."
        )
    roles = images["split"].to_numpy("<U5")
    if "val" not in roles or "test" not in roles:
        raise UserError("The manifest pins its split, so its split column needs train, val and test.")
    return _without_leaks(roles, images, settings)


def pinned_folds(images: pd.DataFrame, names: list[str], settings: Splitting) -> list[Roles]:
    validates = [{name.removesuffix(".0") for name in cell.split()} for cell in images[VALIDATES]]
    refuse(
        "The manifest's validates column lists folds, with spaces between them. These are no folds",
        sorted(set().union(*validates) - set(names)),
    )
    assigned = []
    for name in names:
        roles = np.select(
            [images[FOLD] == name, [name in own for own in validates]], ["test", "val"], "train"
        )
        assigned.append(_without_leaks(roles, images, settings))
    return assigned


def _without_leaks(roles: Roles, images: pd.DataFrame, settings: Splitting) -> Roles:
    spread = int((pd.Series(roles).groupby(images["group"].to_numpy()).nunique() > 1).sum())
    if spread and settings.kind == "grouped":
        raise UserError(
            f"The manifest's pinned split leaks: {spread:,} patients or sets of copies have several roles "
            "(see `group` in artifacts/audit/images.csv). Check that `reference` is as it was, or delete the "
            "split or fold column to have a new one drawn. To keep it, with the leak reported:\n"
            "  dvc exp run -S split=published -S folds=1"
        )
    return roles
