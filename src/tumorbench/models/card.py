"""What a checkpoint says about its weights."""

from tumorbench.datasets.about import About
from tumorbench.models.referral import Thresholds
from tumorbench.models.run import Run
from tumorbench.records import Record
from tumorbench.store.store import Framing

History = list[dict[str, int | float]]  # one entry an epoch; `val_loss` and `val_accuracy` where validated

# For a model that has seen no scan, in calibrated logits: odds of six to one. docs/scans.md gives its origin.
UNCALIBRATED_LEAD = 1.8
LEAST_AUROC = 0.8  # below this, a model cannot be said to tell a tumour from none


class MapChoice(Record):
    """The heat-map method that did best on the validation images."""

    method: str
    merits: dict[str, float]  # of every method that was tried
    thresholds: dict[str, int]  # which of the Dice scores to read, for each method. Empty without masks
    beats_controls: bool | None  # None without masks


class ScanRule(Record):
    """Set on validation scans."""

    offset: float  # the lead in logits that a tumour needs over the healthy class
    detection_auroc: float | None  # of tumour against none. None unless there were scans of both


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
    # Format 1 has none of these.
    heat_map: MapChoice | None = None
    checksum: str | None = None  # the SHA-256 of the weights file
    scan_rule: ScanRule | None = None  # None if it was validated on single slices alone
    erased_auroc: float | None = None  # the shortcut check on validation images. None without masks

    @property
    def healthy(self) -> int | None:
        return self.run.healthy_index(self.classes)

    @property
    def scan_offset(self) -> float:
        return self.scan_rule.offset if self.scan_rule else UNCALIBRATED_LEAD * self.thresholds.temperature

    def doubt_about_scans(self) -> tuple[str | None, str | None]:
        """The status that takes the place of `ok` for a whole scan, if any, and a note on why."""
        detection = self.scan_rule.detection_auroc if self.scan_rule else None
        checks = {
            "it tells a painted-out tumour from one left in place": self.erased_auroc,
            "it tells scans with a tumour from healthy ones": detection,
        }
        notes = [
            f"on validation images {what} with an AUROC of only {value:.2f}, so it gives no answer"
            for what, value in checks.items()
            if value is not None and value < LEAST_AUROC
        ]
        status = "unreliable" if notes else None
        if not self.scan_rule:
            if self.healthy is None:
                status, notes = "unverified", ["it has no healthy class, so it names a tumour in any head"]
            elif self.erased_auroc is None:
                status, notes = "unverified", ["nothing has shown that it tells a healthy head from a tumour"]
            notes.append(
                "it learnt from single slices, so its rule for scans was not calibrated on its own data"
            )
        return status, "; ".join(notes) or None


class ValidationScores(Record):
    rows: list[int]
    log_probabilities: list[list[float]]


class TrainingLog(Record):
    format: int = 1
    history: History
    refit: History = []  # noqa: RUF012 (pydantic copies it)
    # After a final fit the model has seen the validation images, so only these scores of them are fair.
    validation: ValidationScores
