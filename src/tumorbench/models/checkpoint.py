"""A checkpoint folder: safetensors weights and a JSON card. Loading needs no pickle and no network."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.torch import load_file, save

from tumorbench.errors import UserError
from tumorbench.files import read_json, write_json
from tumorbench.models.base import Classifier
from tumorbench.models.build import build
from tumorbench.models.device import place
from tumorbench.models.inference import infer
from tumorbench.models.referral import Familiarity, Thresholds, calibrate, margin
from tumorbench.settings.run import Framing, Run, Settings

FORMAT = 1
CARD = "card.json"


class Card(Settings):
    format: int = FORMAT
    classes: list[str]
    framing: Framing
    run: Run
    seed: int
    fold: int
    best_epoch: int
    used_masks: bool
    thresholds: Thresholds
    data: dict[str, Any]


@dataclass(frozen=True)
class Verdicts:
    """One row for each image."""

    probabilities: NDArray[np.float64]
    calibrated: NDArray[np.float64]
    unfamiliar: NDArray[np.bool_]
    close_call: NDArray[np.bool_]
    evidence: NDArray[np.float32]


@dataclass(frozen=True)
class Checkpoint:
    model: Classifier
    card: Card
    familiarity: Familiarity

    def save(self, folder: Path) -> None:
        tensors = {f"model.{name}": value for name, value in self.model.state_dict().items()}
        tensors |= {f"familiarity.{k}": torch.from_numpy(v) for k, v in vars(self.familiarity).items()}
        write_json(folder / CARD, self.card.model_dump())
        content = save({name: value.cpu().contiguous() for name, value in tensors.items()})
        (folder / "weights.safetensors").write_bytes(content)

    @classmethod
    def load(cls, folder: Path, device: torch.device) -> "Checkpoint":
        if not (folder / CARD).is_file():
            folds = sorted(folder.glob("fold-*"))
            hint = (
                f"It holds one for each fold: name one, such as {folds[0]}."
                if folds
                else f"It has no {CARD}."
            )
            raise UserError(f"{folder} is not a checkpoint. {hint}")
        try:
            card = Card.model_validate(read_json(folder / CARD, FORMAT))
            parts: dict[str, dict[str, torch.Tensor]] = {"model": {}, "familiarity": {}}
            for name, value in load_file(folder / "weights.safetensors").items():
                part, _, rest = name.partition(".")
                parts[part][rest] = value
            model = build(card.run, card.classes, initialise=False)
            model.load_state_dict(parts["model"])
        except (ValueError, KeyError, RuntimeError, FileNotFoundError, SafetensorError) as error:
            raise UserError(
                f"The checkpoint {folder} is damaged or incomplete: {str(error)[:300]}"
            ) from error
        familiarity = Familiarity(**{name: value.numpy() for name, value in parts["familiarity"].items()})
        return cls(place(model, device).eval(), card, familiarity)

    def judge(self, squares: NDArray[np.uint8], rows: NDArray[np.int64]) -> Verdicts:
        """Score `squares[rows]`. Evaluation and prediction both end here."""
        outputs, thresholds = infer(self.model, self.card.run, squares, rows), self.card.thresholds
        calibrated = calibrate(outputs.log_probabilities, thresholds.temperature)
        return Verdicts(
            probabilities=calibrate(outputs.log_probabilities, 1.0),
            calibrated=calibrated,
            unfamiliar=self.familiarity.distance(outputs.traits) > thresholds.unfamiliar,
            close_call=margin(calibrated) < thresholds.close_call,
            evidence=outputs.evidence,
        )


def fold_folders(folder: Path, folds: int) -> list[Path]:
    return [folder] if folds == 1 else [folder / f"fold-{fold}" for fold in range(folds)]
