"""What a checkpoint says about its weights."""

from tumorbench.datasets.about import About
from tumorbench.models.referral import Thresholds
from tumorbench.models.run import Run
from tumorbench.records import Record
from tumorbench.store.store import Framing

History = list[dict[str, int | float]]  # one entry an epoch; `val_loss` and `val_accuracy` where validated


class MapChoice(Record):
    """The heat-map method that did best on the validation images."""

    method: str
    merits: dict[str, float]  # of every method that was tried
    thresholds: dict[str, int]  # which of the Dice scores to read, for each method. Empty without masks
    beats_controls: bool | None  # None without masks


class Card(Record):
    format: int = 2
    classes: list[str]
    framing: Framing
    run: Run
    seed: int
    fold: int
    best_epoch: int
    used_masks: bool
    thresholds: Thresholds
    data: About
    # Format 1 has neither of these.
    heat_map: MapChoice | None = None
    checksum: str | None = None  # the SHA-256 of the weights file


class ValidationScores(Record):
    rows: list[int]
    log_probabilities: list[list[float]]


class TrainingLog(Record):
    format: int = 1
    history: History
    refit: History = []  # noqa: RUF012 (pydantic copies it)
    # After a final fit the model has seen the validation images, so only these scores of them are fair.
    validation: ValidationScores
