"""Write one model's scores, metrics and model card."""

from tumorbench import paths
from tumorbench.evaluation.external import External
from tumorbench.evaluation.metrics import assess
from tumorbench.evaluation.model_card import headline, model_card
from tumorbench.evaluation.scores import Scores
from tumorbench.splitting.split import Split
from tumorbench.store.store import Store


def write_evaluation(
    model: str, seed: int, scores: Scores, store: Store, split: Split, external: External | None
) -> None:
    folder = paths.made(model, paths.evaluation(model, seed))
    scores.save(folder)
    scores = Scores.load(folder)  # as rounded in the file, so that anyone gets the same figures from it
    found = assess(scores, split, store.classes, external)
    found.save(paths.made(model, paths.assessment(model, seed)))
    card = model_card(seed, scores.of("test"), found, split, store)
    paths.made(model, paths.model_card(model, seed)).write_text(card, "utf-8")
    print(f"{model}: {headline(found.test, split, store)}")
