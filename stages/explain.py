"""Draw one model's heat maps, and score them against the masks and the controls."""

from stages.common import ARTIFACTS, emptied, selected, skip, stage
from tumorbench.files import write_json


@stage
def main(model: str, seed: str) -> None:
    out = emptied(ARTIFACTS / "results" / "explain" / model)
    if not selected(model):
        return skip(out)
    if model == "notumor":  # it ignores the image, so there is nothing to map
        return write_json(out / "explain.json", {})

    import numpy as np
    import pandas as pd

    from stages.trained import checkpoints
    from tumorbench.data.store import Store
    from tumorbench.explain.summary import summarise

    store, split = Store.open(ARTIFACTS / "store"), pd.read_csv(ARTIFACTS / "split" / "split.csv")
    figures, cases, scores = summarise([one for _, one in checkpoints(model, seed)], store, split)
    write_json(out / "explain.json", figures)
    np.savez_compressed(out / "cases.npz", **cases)
    scores.to_csv(out / "localisation.csv", index=False, float_format="%.4f", lineterminator="\n")
    if found := figures.get("localisation"):
        best = found["chosen"]["all"]
        print(f"{model}: {figures['method']}, pointing {best['pointing']:.1%}, Dice {best['dice']:.2f}")
