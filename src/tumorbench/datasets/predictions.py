"""Read a table of predictions that were made elsewhere."""

import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from tumorbench.datasets.dataset import FOLD
from tumorbench.datasets.manifest import read_table
from tumorbench.errors import UserError, refuse
from tumorbench.spelling import spelling_key

FORM = "Predictions have a path column, and either a prediction column or a p_<class> column for each class."
ANSWER = re.compile(r"(y|class)?pred(iction|icted)?(class|label)?")
CHANCE = re.compile(r"p[_ ](.+)", re.IGNORECASE)


@dataclass(frozen=True)
class PredictionTable:
    """Each part is text, indexed by line."""

    paths: pd.Series
    answers: pd.Series  # empty where the table has no such column
    chances: pd.DataFrame  # by class, as the table spells it
    splits: pd.Series  # where it was made from `tumorbench split`, and kept these columns
    folds: pd.Series

    @property
    def gives_probabilities(self) -> bool:
        return len(self.chances.columns) > 0


def read_predictions(file: Path) -> PredictionTable:
    table = read_table(file, labelled=False, form=FORM)
    answers = [heading for heading in table if ANSWER.fullmatch(spelling_key(heading))]
    chances = {heading: found[1] for heading in table if (found := CHANCE.fullmatch(heading))}
    if not table.attrs["has_path_column"] or not (answers or chances):
        raise UserError(f"{file} lacks a column. {FORM}")
    refuse(f"{file} has more than one column of predictions. Keep one", answers if len(answers) > 1 else [])
    return PredictionTable(
        table["path"],
        table[answers[0]] if answers else pd.Series("", table.index),
        table[list(chances)].rename(columns=chances),
        table["split"],
        table.get(FOLD, pd.Series("", table.index)),
    )
