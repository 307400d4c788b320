"""How a study is split."""

from tumorbench.records import Record


class Splitting(Record):
    kind: str  # grouped or published
    folds: int = 1
    seed: int = 42
    validation: float = 0.125  # its share of what is not tested
    grouped_validation: bool = True
