"""The mean of several checkpoints: of a study's other models, or of one model's folds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

import numpy as np
import torch

from tumorbench.arrays import Pixels, Rows
from tumorbench.errors import UserError
from tumorbench.models.card import Card, ScanRule
from tumorbench.models.checkpoint import CARD, Checkpoint
from tumorbench.models.frozen import holding_features
from tumorbench.models.referral import Predictions, Thresholds


@dataclass(frozen=True)
class Ensemble:
    card: Card
    members: Sequence["Checkpoint | Ensemble"]

    @property
    def lead(self) -> Checkpoint:
        """The member that draws the maps and outlines: the one whose map did best on validation."""
        return max((member.lead for member in self.members), key=lambda member: _merit(member.card))

    @property
    def size(self) -> int:
        """Of its input: its members' own if they agree, and else that of the squares which they shrink."""
        sizes = {member.size for member in self.members}
        return sizes.pop() if len(sizes) == 1 else self.card.framing.size

    @holding_features()
    def predict(self, squares: Pixels, rows: Rows) -> Predictions:
        return mean([member.predict(squares, rows) for member in self.members], self.card.thresholds)

    @holding_features()
    def predict_scan(self, squares: Pixels) -> tuple[Predictions, range]:
        """The mean of the members' answers, and the deciding slices of the one that is surest of it."""
        answers = [member.predict_scan(squares) for member in self.members]
        found = mean([answer for answer, _ in answers], self.card.thresholds)
        _, deciding = max(answers, key=lambda pair: pair[0].calibrated[0, found.calibrated.argmax()])
        return found, deciding


def load_model(folder: Path, device: torch.device, trust_code: bool = False) -> Checkpoint | Ensemble:
    """A checkpoint, an ensemble, or the mean of the folds in a folder."""
    if folds := sorted(folder.glob("fold-*")):
        members = [load_model(fold, device, trust_code) for fold in folds]
        cards = [member.card for member in members]
        if any((card.classes, card.framing) != (cards[0].classes, cards[0].framing) for card in cards):
            raise UserError(f"The folds in {folder} are not from one study. Name one, such as {folds[0]}.")
        # No image is new to all folds, so their mean cannot be calibrated again.
        close_call = fmean(card.thresholds.close_call for card in cards)
        return Ensemble(
            joint_card(cards, Thresholds(temperature=1, unfamiliar=0, close_call=close_call)), members
        )
    if (folder / CARD).is_file() and (names := (card := Card.load(folder / CARD)).run.members):
        return Ensemble(
            card, [Checkpoint.load(folder / Path(name).name, device, trust_code) for name in names]
        )
    return Checkpoint.load(folder, device, trust_code)


def mean_logits(parts: Sequence[Predictions]) -> np.ndarray:
    return np.log(np.mean([part.calibrated for part in parts], axis=0).clip(min=1e-300))


def mean(parts: Sequence[Predictions], thresholds: Thresholds) -> Predictions:
    """An image is unfamiliar if it is so to at least half of the members."""
    unfamiliar = np.mean([part.unfamiliar for part in parts], axis=0) >= 0.5
    return replace(thresholds.apply(mean_logits(parts)), unfamiliar=unfamiliar)


def joint_card(cards: Sequence[Card], thresholds: Thresholds) -> Card:
    """Its checks on validation images are the means of the members'."""
    rules = [card.scan_rule for card in cards if card.scan_rule]
    rule = ScanRule(offset=0, detection_auroc=_mean_of([rule.detection_auroc for rule in rules]))
    changes = {
        "thresholds": thresholds,
        "used_masks": any(card.used_masks for card in cards),
        "heat_map": None,
        "checksum": None,
        "scan_rule": rule if rules else None,
        "erased_auroc": _mean_of([card.erased_auroc for card in cards]),
    }
    return cards[0].model_copy(update=changes)


def _mean_of(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def _merit(card: Card) -> tuple[bool, float]:
    choice = card.heat_map
    if not choice:
        return False, -np.inf
    return card.used_masks and "evidence" in choice.merits, choice.merits.get(choice.method, 0)
