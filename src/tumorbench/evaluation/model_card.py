"""The page that goes wherever a checkpoint goes. Its words are in `templates/`."""

from collections import Counter

from jinja2 import Environment, PackageLoader, StrictUndefined

from tumorbench.evaluation.metrics import Assessment, Metrics
from tumorbench.evaluation.scores import Scores
from tumorbench.files import markdown_text
from tumorbench.splitting.split import Split
from tumorbench.statistics.figures import Estimate
from tumorbench.store.store import Store


def model_card(seed: int, test: Scores, found: Assessment, split: Split, store: Store) -> str:
    environment = Environment(
        loader=PackageLoader("tumorbench.evaluation"), undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters |= {"plain": markdown_text, "percent": "{:.1%}".format, "estimate": _estimate}
    wrong = test.where(~test.correct)
    return environment.get_template("model_card.md").render(
        seed=seed,
        run=test.runs[0].run,
        used_masks=test.runs[0].used_masks,
        data=store.about,
        classes=store.classes,
        split=split,
        metrics=found.test,
        erasure=found.erasure,
        uncorrected=found.uncorrected,
        headline=headline(found.test, split, store),
        confusions=Counter(zip(wrong.labels, wrong.predicted, strict=True)).most_common(4),
    )


def headline(metrics: Metrics, split: Split, store: Store) -> str:
    images = "synthetic images" if store.about.synthetic else "images"
    leaked = split.leaked[split.tested].mean()
    return (
        f"test accuracy {_estimate(metrics.accuracy)} on {metrics.images:,} {images}, "
        f"{leaked:.0%} of them found leaked"
    )


def _estimate(figure: Estimate) -> str:
    return (
        "undefined" if figure.value is None else f"{figure.value:.1%} ({figure.low:.1%} to {figure.high:.1%})"
    )
