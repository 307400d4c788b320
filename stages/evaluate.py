"""Score one trained model on its test images and the external set, and write its model card."""

from stages.common import ARTIFACTS, emptied, selected, skip, stage
from tumorbench.files import read_json, write_json


@stage
def main(model: str, seed: str) -> None:
    out = ARTIFACTS / "results" / "evaluate" / f"{model}-{seed}"
    card_file = ARTIFACTS / "train" / f"{model}-{seed}.md"
    if not selected(model):
        card_file.write_text(f"{model} is not selected.\n")
        return skip(out)

    import numpy as np
    import pandas as pd

    from stages.trained import checkpoints
    from tumorbench.data.store import Store
    from tumorbench.evaluation.model_card import model_card
    from tumorbench.evaluation.scoring import score, validation_scores

    store, split = Store.open(ARTIFACTS / "store"), pd.read_csv(ARTIFACTS / "split" / "split.csv")
    groups, external = split["group"].to_numpy(), ARTIFACTS / "external"
    tables, runs, cards = [], [], []
    for folder, checkpoint in checkpoints(model, seed):
        card, training = checkpoint.card, read_json(folder / "training.json", 1)
        tables.append(validation_scores(checkpoint, training["validation"], store, groups))
        tables.append(
            score(checkpoint, "test", store, np.flatnonzero(split[f"fold_{card.fold}"] == "test"), groups)
        )
        if (external / "store").exists():
            other, theirs = Store.open(external / "store"), np.load(external / "groups.npy")
            tables.append(score(checkpoint, "external", other, np.arange(len(theirs)), theirs))
        cards.append(card)
        runs.append(
            card.model_dump(include={"run", "used_masks", "best_epoch"})
            | {"temperature": card.thresholds.temperature, "history": training["history"]}
        )
    scores = pd.concat(tables)
    scores.to_csv(emptied(out) / "scores.csv", index=False, float_format="%.8g", lineterminator="\n")
    write_json(out / "runs.json", {"format": 1, "runs": runs})
    text, headline = model_card(cards, scores, split, read_json(ARTIFACTS / "split" / "split.json", 1))
    card_file.write_text(text, encoding="utf-8")
    print(f"{model}: {headline}")
