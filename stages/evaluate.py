"""Score one trained model on its held-out images, measure it, and write its model card."""

from tumorbench import paths
from tumorbench.pipeline.stage import selection, skip, stage
from tumorbench.process import preload_torch


@stage
def main(model: str, seed: int) -> None:
    if not (chosen := selection(model)):
        return skip(paths.evaluation(model, seed), paths.model_card(model, seed))
    if not chosen.run.is_outside:
        preload_torch()
    from tumorbench.evaluation.external import External
    from tumorbench.evaluation.outputs import write_evaluation
    from tumorbench.splitting.corrected import load_corrected

    (store, split), external = load_corrected(), External.load(paths.EXTERNAL)
    if chosen.run.is_outside:
        from tumorbench.datasets.locations import Finder, Locations
        from tumorbench.evaluation.outside import score_outside

        scores = score_outside(chosen.run, Finder(Locations.load(paths.LOCATIONS)), store, split)
    else:
        from tumorbench.evaluation.scoring import score
        from tumorbench.pipeline.trained import checkpoints

        folds, at_once = checkpoints(model, seed, split.summary.folds)
        scores = score(folds, store, split, external, at_once)
    write_evaluation(model, seed, scores, store, split, external)
