"""The data behind each chart: aggregates only, one long table a chart, with a `model` column."""

from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import confusion_matrix, roc_curve

from tumorbench.evaluation.calibration import reliability
from tumorbench.evaluation.scores import Scores
from tumorbench.files import write_csv
from tumorbench.report.findings import Findings, ModelFindings
from tumorbench.report.metrics_files import rounded
from tumorbench.report.results import ModelResults, Results
from tumorbench.statistics.figures import Share

Tables = dict[str, pd.DataFrame]
Lines = list[tuple[object, ...]]
# Good models differ in the top left corner, so that is where the curve is read most often.
FALSE_POSITIVE_RATES = (
    np.array([0, 1, 2, 5, 10, 20, 30, 50, 75, 100, 150, 200, 300, 400, 600, 800, 1000]) / 1000
)


def make_tables(study: Results, findings: Findings) -> Tables:
    """Tables of counts and curves pool the seeds; the others hold their mean."""
    classes, figures = study.store.classes, findings.by_model
    scores = {name: Scores.joined(results.test) for name, results in study.models.items()}

    ranking = [name for name in figures if study.models[name].run.gives_probabilities]

    def table(columns: str, rows: Callable[[str], Lines], names: Iterable[str] = figures) -> pd.DataFrame:
        content = [(name, *row) for name in names for row in rows(name)]
        return pd.DataFrame(content, columns=["model", *columns.split()])

    def accuracy(name: str) -> Lines:
        model = figures[name]
        leaks = findings.leaked_share, model.leaked.accuracy.value, model.clean.accuracy.value
        return [(*_ends(model.test.accuracy), *leaks)]

    return {
        "accuracy": table(
            "accuracy low high wilson_low wilson_high leaked_share accuracy_leaked accuracy_clean", accuracy
        ),
        "recall": table("class recall low high wilson_low wilson_high", lambda name: _recall(figures[name])),
        "confusion": table("actual predicted count share", lambda name: _confusion(scores[name], classes)),
        "roc": table("class fpr tpr", lambda name: _roc(scores[name], classes), ranking),
        "learning": table("set epoch loss accuracy", lambda name: _learning(study.models[name])),
        "cost": table(
            "gflops accuracy low high",
            lambda name: [(figures[name].gflops, *accuracy(name)[0][:3])],
            [name for name in figures if figures[name].gflops is not None],
        ),
        "reliability": table(
            "scores images confidence accuracy", lambda name: _reliability(scores[name]), ranking
        ),
    }


def write_tables(tables: Tables, stamp: str, folder: Path) -> None:
    for name, table in tables.items():
        write_csv(
            folder / f"{name}.csv",
            table.assign(data=stamp),
            float_format=lambda value: str(rounded(float(value))),
        )


def _ends(share: Share) -> tuple[object, ...]:
    return share.value, share.low, share.high, share.wilson_low, share.wilson_high


def _recall(model: ModelFindings) -> Lines:
    return [(name, *_ends(figures.recall)) for name, figures in model.test.classes.items() if figures.images]


def _confusion(scores: Scores, classes: list[str]) -> Lines:
    counts = confusion_matrix(scores.labels, scores.predicted, labels=range(len(classes)))
    return [
        (actual, predicted, count, count / row.sum())
        for actual, row in zip(classes, counts, strict=True)
        if row.any()
        for predicted, count in zip(classes, row, strict=True)
    ]


def _roc(scores: Scores, classes: list[str]) -> Lines:
    """Each class against the rest, read off at fixed rates, so that no row stands for one image."""
    rows: Lines = []
    for index, name in enumerate(classes):
        members = scores.labels == index
        if members.any() and not members.all():
            fpr, tpr, _ = roc_curve(members, scores.predictions.probabilities[:, index])
            found = np.interp(FALSE_POSITIVE_RATES, fpr, tpr)
            rows += [(name, *point) for point in [(0.0, 0.0), *zip(FALSE_POSITIVE_RATES, found, strict=True)]]
    return rows


def _learning(results: ModelResults) -> Lines:
    """Each epoch's mean over the seeds and folds that reached it."""
    history = pd.DataFrame(
        [record for run in results.runs for record in run.history],
        columns=["epoch", "loss", "accuracy", "val_loss", "val_accuracy"],
    )
    means = history.groupby("epoch").mean()
    return [
        (name, int(epoch), loss, accuracy)
        for name, prefix in (("training", ""), ("validation", "val_"))
        for epoch, loss, accuracy in means[[f"{prefix}loss", f"{prefix}accuracy"]].dropna().itertuples()
    ]


def _reliability(scores: Scores) -> Lines:
    found = scores.predictions
    return [
        (name, *row)
        for name, values in (("raw", found.probabilities), ("calibrated", found.calibrated))
        for row in reliability(values, scores.labels).itertuples(index=False)
    ]
