"""Score one trained model on its held-out images, measure it, and write its model card."""

from tumorbench import paths
from tumorbench.pipeline.stage import selection, skip, stage
from tumorbench.process import preload_torch


@stage
def main(model: str, seed: int) -> None:
    if not selection(model):
        return skip(paths.evaluation(model, seed), paths.model_card(model, seed))
    preload_torch()
    from tumorbench.evaluation.external import External
    from tumorbench.evaluation.outputs import write_evaluation
    from tumorbench.evaluation.scoring import score
    from tumorbench.pipeline.trained import checkpoints
    from tumorbench.splitting.split import Split
    from tumorbench.store.store import Store

    store, split = Store.load(paths.STORE), Split.load(paths.SPLIT)
    folds, at_once = checkpoints(model, seed, split.summary.folds)
    write_evaluation(model, seed, score(folds, store, split, External.load(paths.EXTERNAL), at_once))
