"""Draw one model's heat maps, and score them against the masks and the controls."""

from tumorbench import paths
from tumorbench.pipeline.stage import selection, skip, stage
from tumorbench.process import preload_torch


@stage
def main(model: str, seed: int) -> None:
    if not selection(model):
        return skip(paths.explanation(model))
    preload_torch()
    from tumorbench.explain.summary import explain
    from tumorbench.pipeline.trained import checkpoints
    from tumorbench.splitting.split import Split
    from tumorbench.store.store import Store

    split = Split.load(paths.SPLIT)
    folds, at_once = checkpoints(model, seed, split.summary.folds)
    if not (found := explain(list(folds.values()), Store.load(paths.STORE), split, at_once)):
        return skip(paths.explanation(model))
    found.save(paths.explanation(model))
    if found.metrics.localisation:
        best = found.metrics.localisation["chosen"]["all"]
        print(
            f"{model}: {found.metrics.method}, pointing {best.pointing.value:.1%}, Dice {best.dice.value:.2f}"
        )
