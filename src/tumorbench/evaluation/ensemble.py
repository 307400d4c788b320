"""Make the `ensemble` model from what its members' stages wrote. No network runs again."""

import shutil
from pathlib import Path

import numpy as np

from tumorbench.evaluation.cost import Cost
from tumorbench.evaluation.scores import EVIDENCE, FittedRun, Scores, answer_columns
from tumorbench.models.card import Card
from tumorbench.models.checkpoint import CARD
from tumorbench.models.ensemble import joint_card, mean, mean_logits
from tumorbench.models.run import Run
from tumorbench.paths import ENSEMBLE
from tumorbench.training.calibration import fit_thresholds


def combine(scores: dict[str, Scores], checkpoints: dict[str, list[Path]], targets: list[Path]) -> Scores:
    """Write each fold's checkpoint, calibrated on that fold's validation images, and return the scores."""
    order = ["fold", "role", "row", "slice"]
    folds = zip(*(Scores(one.table.sort_values(order), []).by_fold() for one in scores.values()), strict=True)
    parts, runs = [], []
    for fold, (members, target) in enumerate(zip(folds, targets, strict=True)):
        validation = [member.of("val") for member in members]
        logits = mean_logits([part.predictions for part in validation])
        thresholds = fit_thresholds(logits, validation[0].labels, np.zeros(len(logits)))
        cards = [Card.load(folders[fold] / CARD) for folders in checkpoints.values()]
        card = joint_card(cards, thresholds).model_copy(update={"run": _run(cards), "best_epoch": 0})
        card.save(target / CARD)
        for name, folders in checkpoints.items():
            shutil.copytree(folders[fold], target / name)
        answers = answer_columns(mean([member.predictions for member in members], thresholds))
        parts.append(Scores(members[0].table.drop(columns=EVIDENCE, errors="ignore").assign(**answers), []))
        runs.append(FittedRun.of(card, history=[]))
    return Scores.joined(parts, runs)


def total_cost(costs: list[Cost]) -> Cost:
    return Cost(
        parameters=sum(cost.parameters for cost in costs),
        gflops=sum(cost.gflops for cost in costs),
        blocks=None,
        counted=costs[0].counted,
    )


def _run(cards: list[Card]) -> Run:
    settings = {
        "members": [card.run.model for card in cards],
        "size": max(card.run.settings["size"] for card in cards),
    }
    return cards[0].run.model_copy(
        update={
            "model": ENSEMBLE,
            "family": ENSEMBLE,
            "settings": settings,
            "weights_sha256": None,
            "code": None,
        }
    )
