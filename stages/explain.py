"""Draw one model's heat maps, and score them against the masks and the controls."""

from tumorbench import paths
from tumorbench.pipeline.stage import skip, stage, trains
from tumorbench.process import preload_torch


@stage
def main(model: str, seed: int) -> None:
    if not trains(model):
        return skip(paths.explanation(model))
    preload_torch()
    from tumorbench.explain.summary import explain
    from tumorbench.pipeline.trained import checkpoints
    from tumorbench.splitting.corrected import load_corrected

    store, split = load_corrected()
    folds, at_once = checkpoints(model, seed, split.summary.folds)
    if not (parts := explain(list(folds.values()), store, split, at_once)):
        return skip(paths.explanation(model))
    found, small_maps = parts
    found.save(paths.explanation(model))
    small_maps.save(paths.explanation(model))
    if found.metrics.localisation:
        best = found.metrics.localisation["chosen"]["all"]
        print(
            f"{model}: {found.metrics.method}, pointing {best.pointing.value:.1%}, Dice {best.dice.value:.2f}"
        )
