"""The data behind each chart: aggregates only, one long table a chart, with a `model` column."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import confusion_matrix, roc_curve

from tumorbench.evaluation.calibration import reliability
from tumorbench.evaluation.metrics import Figures, probabilities
from tumorbench.files import atomic, spreadsheet_text
from tumorbench.report.metrics_files import rounded
from tumorbench.report.study import Results, Study

Tables = dict[str, pd.DataFrame]
Rows = list[tuple[object, ...]]
CLASS_COLUMNS = ("class", "actual", "predicted")
# Good models differ in the top left corner, so that is where the curve is read most often.
FALSE_POSITIVE_RATES = (
    np.array([0, 1, 2, 5, 10, 20, 30, 50, 75, 100, 150, 200, 300, 400, 600, 800, 1000]) / 1000
)


def make_tables(study: Study, findings: Figures) -> Tables:
    """Tables of counts and curves pool the seeds; the others hold their mean."""
    classes, figures = study.store.classes, findings["by_model"]
    scores = {name: pd.concat(results.of("test")) for name, results in study.models.items()}

    def table(columns: str, rows: Callable[[str], Rows]) -> pd.DataFrame:
        content = [(name, *row) for name in figures for row in rows(name)]
        return pd.DataFrame(content, columns=["model", *columns.split()])

    def accuracy(name: str) -> tuple[object, ...]:
        return _interval(figures[name]["test"], "accuracy")

    def leaks(name: str) -> tuple[object, ...]:
        return (
            findings["leaked_share"],
            figures[name]["leaked"]["accuracy"],
            figures[name]["clean"]["accuracy"],
        )

    return {
        "accuracy": table(
            "accuracy low high wilson_low wilson_high leaked_share accuracy_leaked accuracy_clean",
            lambda name: [(*accuracy(name), *leaks(name))],
        ),
        "recall": table("class recall low high wilson_low wilson_high", lambda name: _recall(figures[name])),
        "confusion": table("actual predicted count share", lambda name: _confusion(scores[name], classes)),
        "roc": table("class fpr tpr", lambda name: _roc(scores[name], classes)),
        "learning": table("set epoch loss accuracy", lambda name: _learning(study.models[name])),
        "cost": table(
            "gflops accuracy low high", lambda name: [(figures[name]["gflops"], *accuracy(name)[:3])]
        ),
        "reliability": table("scores images confidence accuracy", lambda name: _reliability(scores[name])),
    }


def write_tables(tables: Tables, stamp: str, folder: Path) -> None:
    for name, table in tables.items():
        text = {column: table[column].map(spreadsheet_text) for column in CLASS_COLUMNS if column in table}
        with atomic(folder / f"{name}.csv") as scratch:
            table.assign(**text, data=stamp).to_csv(
                scratch,
                index=False,
                lineterminator="\n",
                float_format=lambda value: str(rounded(float(value))),
            )


def _interval(figures: Figures, name: str) -> tuple[object, ...]:
    return tuple(figures[name + end] for end in ("", "_low", "_high", "_wilson_low", "_wilson_high"))


def _recall(model: Figures) -> Rows:
    classes = model["test"]["classes"]
    return [(name, *_interval(figures, "recall")) for name, figures in classes.items() if figures["images"]]


def _confusion(scores: pd.DataFrame, classes: list[str]) -> Rows:
    counts = confusion_matrix(scores["label"], probabilities(scores).argmax(1), labels=range(len(classes)))
    return [
        (actual, predicted, count, count / row.sum())
        for actual, row in zip(classes, counts, strict=True)
        if row.any()
        for predicted, count in zip(classes, row, strict=True)
    ]


def _roc(scores: pd.DataFrame, classes: list[str]) -> Rows:
    """Each class against the rest, read off at fixed rates, so that no row stands for one image."""
    rows: Rows = []
    for index, name in enumerate(classes):
        members = scores["label"] == index
        if members.any() and not members.all():
            fpr, tpr, _ = roc_curve(members, probabilities(scores)[:, index])
            found = np.interp(FALSE_POSITIVE_RATES, fpr, tpr)
            rows += [(name, *point) for point in [(0.0, 0.0), *zip(FALSE_POSITIVE_RATES, found, strict=True)]]
    return rows


def _learning(results: Results) -> Rows:
    """Each epoch's mean over the seeds and folds that reached it."""
    history = pd.DataFrame(
        [record for run in results.runs for record in run["history"]],
        columns=["epoch", "loss", "accuracy", "val_loss", "val_accuracy"],
    )
    means = history.groupby("epoch").mean()
    return [
        (name, int(epoch), loss, accuracy)
        for name, prefix in (("training", ""), ("validation", "val_"))
        for epoch, loss, accuracy in means[[f"{prefix}loss", f"{prefix}accuracy"]].dropna().itertuples()
    ]


def _reliability(scores: pd.DataFrame) -> Rows:
    labels = scores["label"].to_numpy()
    return [
        (name, *row)
        for name, calibrated in (("raw", False), ("calibrated", True))
        for row in reliability(probabilities(scores, calibrated), labels).itertuples(index=False)
    ]
