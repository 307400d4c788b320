"""Score predictions that were made elsewhere."""

import numpy as np

from tumorbench import paths
from tumorbench.arrays import Floats, Rows
from tumorbench.datasets.locations import Finder
from tumorbench.datasets.names import class_index, normalise_split
from tumorbench.datasets.predictions import PredictionTable, read_predictions
from tumorbench.errors import UserError, refuse
from tumorbench.evaluation.scores import FittedRun, Scores
from tumorbench.files import sha256
from tumorbench.models.referral import Predictions
from tumorbench.models.run import Run
from tumorbench.splitting.split import Split
from tumorbench.store.store import Store

ROUNDING = 0.006  # of each probability: two decimals, or half precision


def score_outside(run: Run, finder: Finder, store: Store, split: Split) -> Scores:
    """Only test rows are read. Nothing shows that it did not train on the others, so none calibrates it."""
    name = run.settings["file"]
    table = read_predictions(paths.of_user(name))
    if sha256(paths.of_user(name)) != run.settings["sha256"]:
        raise UserError(f"{name} changed while the pipeline ran. Run it again.")
    columns = _class_columns(table, store.classes, name)
    chances, faults = np.full((len(split.labels), len(store.classes)), np.nan), []
    line_of: dict[int, int] = {}  # by row
    tested = split.drawn.tested
    for line, path, answer, cells in zip(
        table.paths.index, table.paths, table.answers, table.chances.to_numpy()[:, columns], strict=True
    ):
        try:
            if (first := line_of.setdefault(row := finder.row(path or "an empty path"), line)) != line:
                raise UserError(f"{path} is repeated from line {first}")
            if tested[row] and (split.included[row] or answer or any(cells)):
                chances[row] = _chances(answer, list(cells), store.classes)
        except UserError as error:
            faults.append(f"line {line}: {error}")
    missing = [finder.real[row] for row in np.flatnonzero(split.tested) if row not in line_of]
    if missing:
        faults.insert(0, f"{len(missing):,} of the {split.tested.sum():,} test images have no row")
    refuse(
        f"{name} does not fit this study. It needs one row for each test image of `tumorbench split`",
        faults + [f"missing: {path}" for path in missing],
    )
    _require_same_split(table, {row: line for row, line in line_of.items() if split.tested[row]}, split, name)
    answered = np.isfinite(chances[:, 0])
    parts = []
    for fold in range(split.summary.folds):
        for role, rows in split.held_out(fold).items():
            rows = rows[answered[rows]]
            never = np.zeros(len(rows), bool)
            found = Predictions(chances[rows], chances[rows], never, never, chances[rows, :0])
            parts.append(
                Scores.of_images(found, fold, role, rows, split.groups, store.labels[rows], store.shown[rows])
            )
    return Scores.joined(
        parts, [FittedRun(run=run, best_epoch=0, used_masks=False, temperature=1, history=[])]
    )


def _require_same_split(table: PredictionTable, lines: dict[int, int], split: Split, name: str) -> None:
    """As far as the table says which split it was made for. `lines` are those of the test rows."""
    seen = sum(normalise_split(text) in ("train", "val") for text in table.splits[list(lines.values())])
    ours = (split.roles == "test").argmax(0)
    pairs = {(table.folds[line], ours[row]) for row, line in lines.items() if table.folds[line]}
    # Its folds may have other names than ours, but not other images.
    other_folds = any(len(set(side)) < len(pairs) for side in zip(*pairs, strict=True))
    if seen or other_folds:
        sign = (
            f"its split column has {seen:,} of our test images in training"
            if seen
            else "its folds are not ours"
        )
        raise UserError(
            f"{name} was made for another split: {sign}. Give that split's table as `source`, or make the "
            "predictions again from a new `tumorbench split`."
        )


def _class_columns(table: PredictionTable, classes: list[str], name: str) -> Rows:
    """The place of each class among the table's columns of probabilities."""
    try:
        found = [class_index(heading, classes) for heading in table.chances]
    except UserError as error:
        raise UserError(f"{name} has a p_ column for no class: {error}.") from error
    if found and sorted(found) != list(range(len(classes))):
        raise UserError(
            f"{name} needs one each of these columns: {', '.join(f'p_{one}' for one in classes)}."
        )
    return np.argsort(found)


def _chances(answer: str, cells: list[str], classes: list[str]) -> Floats:
    named = np.eye(len(classes))[class_index(answer, classes)] if answer or not cells else None
    if not cells:
        assert named is not None
        return named
    chances = np.array([_number(cell) for cell in cells])
    if chances.min() < 0 or not abs(chances.sum() - 1) <= ROUNDING * len(classes):
        raise UserError(
            f"{', '.join(cells)} are not probabilities that sum to 1. Logits need a softmax first"
        )
    if named is not None:
        if chances @ named < chances.max():
            raise UserError(f"{answer} is not its likeliest class. Keep either prediction or the p_ columns")
        chances += 1e-6 * named  # it settles a tie
    return chances / chances.sum()


def _number(cell: str) -> float:
    try:
        return float(cell.removesuffix("%").replace(",", ".")) / (100 if cell.endswith("%") else 1)
    except ValueError:
        raise UserError(f"{cell!r} is not a number") from None
