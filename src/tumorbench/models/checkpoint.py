"""A checkpoint folder: safetensors weights and a JSON card. Loading needs no pickle."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save

from tumorbench import paths
from tumorbench.arrays import Pixels, Rows
from tumorbench.errors import UserError
from tumorbench.files import sha256
from tumorbench.models.base import Classifier
from tumorbench.models.build import build
from tumorbench.models.card import Card
from tumorbench.models.device import place
from tumorbench.models.families import family
from tumorbench.models.inference import infer
from tumorbench.models.pooling import deciding_run, deciding_slices, scan_scores
from tumorbench.models.referral import FeatureDistribution, Predictions
from tumorbench.models.run import Code
from tumorbench.store.store import Store

CARD, WEIGHTS, TRAINING_LOG = "card.json", "weights.safetensors", "training.json"


class Answers(NamedTuple):
    images: Predictions  # one for each picture or scan
    deciding: Rows  # for each, the slice of the store that spoke most for a tumour
    slices: Predictions  # one for each of their slices


@dataclass(frozen=True)
class Checkpoint:
    model: Classifier
    card: Card
    features: FeatureDistribution

    @property
    def lead(self) -> "Checkpoint":
        """What draws its maps, as for an ensemble."""
        return self

    @property
    def size(self) -> int:
        """Of its input."""
        return self.model.settings.size

    def save(self, folder: Path) -> None:
        tensors = {f"model.{name}": value for name, value in self.model.state_dict().items()}
        tensors |= {f"familiarity.{k}": torch.from_numpy(v) for k, v in vars(self.features).items()}
        folder.mkdir(parents=True, exist_ok=True)
        (folder / WEIGHTS).write_bytes(  # cloned, since safetensors refuses tied weights
            save({name: value.cpu().contiguous().clone() for name, value in tensors.items()})
        )
        self.card.model_copy(update={"checksum": sha256(folder / WEIGHTS)}).save(folder / CARD)

    @classmethod
    def load(cls, folder: Path, device: torch.device, trust_code: bool = False) -> "Checkpoint":
        if not (folder / CARD).is_file():
            raise UserError(f"{folder} is not a checkpoint. It has no {CARD}.")
        card = Card.load(folder / CARD)
        if card.run.code and not (trust_code or _is_own(card.run.code)):
            raise UserError(
                f"{folder} carries Python code, which would run with your rights, and it is not from the "
                f"study that you are in. Read the code in {folder / CARD}. If you trust it, pass "
                "--trust-code (in Python, trust_code=True)."
            )
        # A card of format 1 also lists settings that its model never used.
        run = card.run.without(card.run.settings.keys() - family(card.run.family).Settings.model_fields)
        run = run.changed(masks=card.used_masks)
        try:
            if card.checksum and sha256(folder / WEIGHTS) != card.checksum:
                raise ValueError(f"{WEIGHTS} does not have the checksum that {CARD} gives")
            parts: dict[str, dict[str, torch.Tensor]] = {"model": {}, "familiarity": {}}
            for name, value in load_file(folder / WEIGHTS).items():
                if not (run.code or value.isfinite().all()):  # a user's attention mask may be infinite
                    raise ValueError(f"{name} is not finite")
                part, _, rest = name.partition(".")
                parts[part][rest] = value
            model = build(run, card.classes, initialise=False)
            model.load_state_dict(parts["model"])
            features = FeatureDistribution(**{k: v.numpy() for k, v in parts["familiarity"].items()})
        except (ValueError, KeyError, TypeError, RuntimeError, FileNotFoundError, SafetensorError) as error:
            raise UserError(
                f"The checkpoint {folder} is damaged or incomplete: {str(error)[:300]}"
            ) from error
        card = card.model_copy(update={"run": run.without(model.ignored(card.used_masks))})
        return cls(place(model, device).eval(), card, features)

    def predict(self, squares: Pixels, rows: Rows) -> Predictions:
        """Score `squares[rows]`. Evaluation and the `predict` command both end here."""
        outputs = infer(self.model, squares, rows)
        found = self.card.thresholds.apply(
            outputs.log_probabilities, self.features.distance(outputs.features)
        )
        return replace(found, evidence=outputs.evidence)

    def predict_scan(self, squares: Pixels) -> tuple[Predictions, range]:
        return self._pooled(self.predict(squares, np.arange(len(squares))))

    def _pooled(self, slices: Predictions) -> tuple[Predictions, range]:
        """One answer from those of a scan's slices, and the slices that decided it."""
        card, logits = self.card, slices.log_probabilities
        run = deciding_run(torch.from_numpy(logits), card.healthy)
        found = card.thresholds.apply(scan_scores(logits, card.healthy, card.scan_offset)[None])
        unfamiliar = slices.unfamiliar.mean(keepdims=True) > 0.5
        return replace(found, unfamiliar=unfamiliar, evidence=slices.evidence[run].mean(0)[None]), run

    def answer(self, store: Store, rows: Rows) -> Answers:
        slices = self.predict(store.images, store.slices(rows))
        parts = [slices[own] for own in store.by_row(np.arange(len(slices.calibrated)), rows)]
        images = [
            self._pooled(part)[0] if store.is_scan[row] else part
            for row, part in zip(rows, parts, strict=True)
        ]
        deciding = deciding_slices(slices.log_probabilities, store, rows, self.card.healthy)
        return Answers(Predictions.joined(images), deciding, slices)


def _is_own(code: Code) -> bool:
    """Whether the current study has the very same code in a file, or has run it from one."""
    if not (study := paths.enclosing_study()):
        return False
    has_it = any(Code.read(file).lines == code.lines for file in (study / paths.CUSTOM).glob("*.py"))
    return has_it or (study / paths.OWN_CODE / code.checksum).exists()
