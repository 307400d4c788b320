"""The report's interactive charts, as plotly figures."""

import html
from collections.abc import Iterable
from itertools import accumulate, cycle
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from tumorbench.report.findings import Findings
from tumorbench.report.results import Results
from tumorbench.report.sheet import INK, MUTED
from tumorbench.report.tables import Tables
from tumorbench.training.settings import Search

Chart = dict[str, Any]
Colours = dict[str, str]
# A colour always means one model. Red and green are kept for verdicts, cyan for masks, and grey for the rest.
PALETTE = [
    *("#1f6fb2", "#e07b1a", "#7d5bb5", "#8c6239", "#d667a8", "#b5a000"),
    *("#263f63", "#f2b27a", "#a9a0ee", "#6b2457", "#7fb2e5"),
]
MAPS = {
    "chosen": ("Chosen method", "circle"),
    "gradcam": ("Grad-CAM", "circle-open"),
    "bright": ("Control: fixed map on bright tissue", "diamond-open"),
    "fixed": ("Control: fixed map", "diamond"),
    "chance": ("Control: chance", "x"),
}
GRID = "#e6eaee"
PERCENT = {"tickformat": "~%", "hoverformat": ".1%"}
WHOLE = PERCENT | {"range": [-0.02, 1.03]}
LEGEND = {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"}


def model_colours(study: Results) -> Colours:
    return dict(zip(study.models, cycle(PALETTE), strict=False))


def make_charts(study: Results, findings: Findings, tables: Tables) -> dict[str, list[Chart]]:
    """Each topic's charts. One with nothing to draw has none."""
    colours = model_colours(study)

    def split(table: str, column: str) -> Iterable[tuple[Any, pd.DataFrame]]:
        return tables[table].groupby(column, sort=False)

    recall = tables["recall"]
    span = [max(recall["low"].min() - 0.02, -0.02), 1.02]
    tuned = {name: results.searches.folds for name, results in study.models.items() if results.searches}
    figures = {
        "accuracy": [_intervals(tables["accuracy"], "accuracy", "", colours)],
        "cost": [_cost(tables["cost"], colours)] if (tables["cost"]["gflops"] > 0).any() else [],
        "recall": [
            _intervals(rows, "recall", name, colours, span) for name, rows in split("recall", "class")
        ],
        "confusion": [_confusion(name, rows) for name, rows in split("confusion", "model")],
        "roc": [_roc(name, rows, colours) for name, rows in split("roc", "class")],
        "reliability": [_reliability(name, rows, colours) for name, rows in split("reliability", "scores")],
        "learning": [
            _learning(tables["learning"], y, colours) for y in ("loss", "accuracy") if len(tables["learning"])
        ],
        "pointing": _pointing(findings, colours),
        "tuning": [_tuning(name, folds, colours[name]) for name, folds in tuned.items()],
    }
    for figure in (figure for topic in figures.values() for figure in topic):
        figure.add_annotation(
            **{"x": 1, "y": 1, "xref": "paper", "yref": "paper", "xanchor": "right", "yanchor": "bottom"},
            text=_text(study.stamp),
            showarrow=False,
            font={"size": 10, "color": MUTED},
        )
    return {topic: [figure.to_dict() for figure in found] for topic, found in figures.items()}


def _text(text: str) -> str:
    """Plotly reads tags in its labels, and a user's words must stay words."""
    return html.escape(text, quote=False)


def _figure(
    title: str, traces: list[Chart], x: Chart, y: Chart, height: int = 340, **layout: Any
) -> go.Figure:
    axis = {"gridcolor": GRID, "zeroline": False, "automargin": True, "title_standoff": 8}
    return go.Figure(
        traces,
        {
            "template": {},
            "title": {
                "text": f"<b>{_text(title)}</b>",
                "x": 0,
                "y": 1,
                "pad": {"t": 8, "l": 4},
                "font_size": 14,
            },
            "font": {"family": "system-ui, 'Liberation Sans', sans-serif", "size": 12, "color": INK},
            "margin": {"l": 10, "r": 16, "t": 44, "b": 10},
            "height": height,
            "showlegend": False,
            "hovermode": "closest",
            "xaxis": axis | x,
            "yaxis": axis | y,
        }
        | layout,
    )


def _bars(value: pd.Series, low: pd.Series, high: pd.Series, colour: str, thickness: float = 2) -> Chart:
    reach = {"array": (high - value).tolist(), "arrayminus": (value - low).tolist()}
    return reach | {"color": colour, "thickness": thickness, "width": 0}


def _series(name: str, x: Iterable[Any], y: Iterable[Any], colour: str, mode: str, **more: Any) -> Chart:
    style = {"line": {"color": colour, "width": 2}, "marker": {"color": colour, "size": 9}}
    return {"type": "scatter", "name": _text(name), "x": list(x), "y": list(y), "mode": mode} | style | more


def _diagonal() -> Chart:
    return _series(
        "", [0, 1], [0, 1], MUTED, "lines", line={"color": "#b9c1c9", "dash": "dot"}, hoverinfo="skip"
    )


def _intervals(
    table: pd.DataFrame, column: str, title: str, colours: Colours, span: list[float] | None = None
) -> go.Figure:
    traces = []
    for name, row in table.groupby("model", sort=False):
        value, colour, place = row[column], colours[name], [_text(name)]
        wilson = _bars(
            value, row["wilson_low"], row["wilson_high"], f"rgba{(*bytes.fromhex(colour[1:]), 0.25)}", 10
        )
        grouped = _bars(value, row["low"], row["high"], colour)
        traces += [
            _series(name, value, place, colour, "markers", error_x=wilson, hoverinfo="skip"),
            _series(name, value, place, colour, "markers", error_x=grouped, hoverinfo="x+y"),
        ]
    x = PERCENT | {"title": column.capitalize(), "range": span}
    y = {"type": "category", "range": [len(table) - 0.5, -0.5], "showgrid": False}
    height = 100 + 26 * len(table) if title else max(340, 100 + 26 * len(table))
    return _figure(title or "Test accuracy", traces, x, y, height)


def _cost(table: pd.DataFrame, colours: Colours) -> go.Figure:
    traces = []
    for name, row in table[table["gflops"] > 0].groupby("model", sort=False):
        bars = _bars(row["accuracy"], row["low"], row["high"], colours[name], 1.5)
        traces.append(_series(name, row["gflops"], row["accuracy"], colours[name], "markers", error_y=bars))
    x = {"title": "GFLOPs an image (log scale)", "type": "log", "dtick": "D2", "minorloglabels": "complete"}
    y = PERCENT | {"title": "Accuracy"}
    return _figure("Accuracy against cost", traces, x, y, max(340, 100 + 26 * len(table)), showlegend=True)


def _confusion(name: str, table: pd.DataFrame) -> go.Figure:
    cells = {
        "type": "heatmap",
        "x": [_text(label) for label in table["predicted"]],
        "y": [_text(label) for label in table["actual"]],
        "z": table["share"].tolist(),
        "text": [f"{n:,}<br>{share:.1%}" for n, share in zip(table["count"], table["share"], strict=True)],
        "texttemplate": "%{text}",
        "textfont": {"size": 11, "color": INK},
        "hoverinfo": "x+y+text",
        "colorscale": [[0, "#f7f8f9"], [0.1, "#e3e6e9"], [1, "#a3acb5"]],
        **{"zmin": 0, "zmax": 1, "xgap": 2, "ygap": 2, "showscale": False},
    }
    axis = {"type": "category", "showgrid": False, "ticks": ""}
    x, y = axis | {"title": "Predicted"}, axis | {"title": "Actual", "autorange": "reversed"}
    return _figure(name, [cells], x, y, 150 + 44 * table["actual"].nunique())


def _roc(name: str, table: pd.DataFrame, colours: Colours) -> go.Figure:
    curves = table.groupby("model", sort=False)
    traces = [_series(model, rows["fpr"], rows["tpr"], colours[model], "lines") for model, rows in curves]
    x, y = WHOLE | {"title": "False positive rate"}, WHOLE | {"title": "True positive rate"}
    return _figure(name, [_diagonal(), *traces], x, y, 290)


def _reliability(kind: str, table: pd.DataFrame, colours: Colours) -> go.Figure:
    traces = [_diagonal()]
    for name, rows in table.groupby("model", sort=False):
        sizes = 4 + 18 * (rows["images"] / rows["images"].sum()) ** 0.5
        style = {
            "marker": {"color": colours[name], "size": sizes.tolist()},
            "line": {"color": colours[name], "width": 0.7},
            "text": [f"{count:,} images" for count in rows["images"]],
        }
        traces.append(
            _series(name, rows["confidence"], rows["accuracy"], colours[name], "lines+markers", **style)
        )
    title = "As trained" if kind == "raw" else "After temperature scaling"
    reach = PERCENT | {"range": [-0.04, 1.06]}
    return _figure(title, traces, reach | {"title": "Confidence"}, reach | {"title": "Accuracy"}, 380)


def _learning(table: pd.DataFrame, column: str, colours: Colours) -> go.Figure:
    traces = []
    for (name, part), rows in table.groupby(["model", "set"], sort=False):
        colour = colours[name]
        style = {"marker": {"color": colour, "size": 4}}
        if part == "training":
            style = {
                "marker": {"color": colour, "size": 2},
                "line": {"color": colour, "dash": "dot", "width": 1},
            }
        traces.append(
            _series(f"{name}, {part}", rows["epoch"], rows[column], colour, "lines+markers", **style)
        )
    y = PERCENT if column == "accuracy" else {"rangemode": "tozero"}
    return _figure(column.capitalize(), traces, _counting("Epoch", table["epoch"].max()), y)


def _counting(title: str, last: int) -> Chart:
    return {"title": title, "dtick": 1 if last <= 10 else None}


def _pointing(findings: Findings, colours: Colours) -> list[go.Figure]:
    rows = [
        {"model": _text(name), "colour": colours[name], "map": kind, **scores.model_dump()}
        for name, model in findings.by_model.items()
        for kind, scores in model.located.items()
    ]
    if not rows:
        return []
    table, traces = pd.DataFrame(rows), []
    for kind, (label, symbol) in MAPS.items():
        found = table[table["map"] == kind]
        bars = _bars(found["pointing"], found["pointing_low"], found["pointing_high"], MUTED, 1)
        colour = MUTED if label.startswith("Control") else found["colour"].tolist()
        style = {"error_y": bars, "marker": {"color": colour, "symbol": symbol, "size": 10}}
        traces.append(_series(label, found["model"], found["pointing"], MUTED, "markers", **style))
    x, y = (
        {"type": "category", "tickson": "boundaries", "showgrid": True},
        WHOLE | {"title": "Peak inside the tumour"},
    )
    layout = {"scattermode": "group", "scattergap": 0.45, "showlegend": True, "legend": LEGEND}
    return [_figure("", traces, x, y, 360, **layout)]


def _tuning(name: str, folds: list[Search], colour: str) -> go.Figure:
    traces = []
    for index, fold in enumerate(folds):
        trials = [trial for trial in fold.trials if trial["loss"] is not None]
        complete = [trial for trial in trials if trial["state"] == "complete"]
        symbols = ["circle" if trial["state"] == "complete" else "circle-open" for trial in trials]
        style = {
            "marker": {"color": colour, "size": 7, "symbol": symbols},
            "text": ["<br>".join(f"{key} {value:.3g}" for key, value in t["params"].items()) for t in trials],
        }
        label, best = f"fold {index}", accumulate((trial["loss"] for trial in complete), min)
        traces += [
            _series(label, (t["number"] for t in complete), best, colour, "lines", line_shape="hv"),
            _series(
                label, (t["number"] for t in trials), (t["loss"] for t in trials), colour, "markers", **style
            ),
        ]
    return _figure(name, traces, _counting("Trial", len(folds[0].trials)), {"title": "Validation loss"}, 290)
