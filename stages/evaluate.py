"""Score one trained model on its held-out images, measure it, and write its model card."""

from tumorbench import paths
from tumorbench.pipeline.stage import selection, skip, stage
from tumorbench.process import preload_torch


@stage
def main(model: str, seed: int) -> None:
    folder = paths.evaluation(model, seed)
    if not selection(model):
        return skip(folder, paths.model_card(model, seed))
    preload_torch()
    from tumorbench.evaluation.external import External
    from tumorbench.evaluation.metrics import assess
    from tumorbench.evaluation.model_card import headline, model_card
    from tumorbench.evaluation.scores import Scores
    from tumorbench.evaluation.scoring import score
    from tumorbench.pipeline.trained import checkpoints
    from tumorbench.splitting.split import Split
    from tumorbench.store.store import Store

    store, split, external = Store.load(paths.STORE), Split.load(paths.SPLIT), External.load(paths.EXTERNAL)
    score(checkpoints(model, seed, split.summary.folds), store, split, external).save(folder)
    scores = Scores.load(folder)  # as rounded in the file, so that anyone gets the same figures from it
    found = assess(scores, split, store.classes, external)
    found.save(paths.assessment(model, seed))
    paths.model_card(model, seed).write_text(
        model_card(seed, scores.of("test"), found, split, store), "utf-8"
    )
    print(f"{model}: {headline(found.test, split, store)}")
