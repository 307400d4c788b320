"""The charts that dvc.yaml declares, drawn from their Vega-Lite templates at a journal's widths."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import vl_convert
import yaml

from tumorbench.report.tables import Tables

Spec = dict[str, Any]
COLUMN, PAGE = 89, 183  # in millimetres
POINTS = 72 / 25.4  # in a millimetre. A chart's pixel is printed as about one
TEXT = {"labelFontSize": 8, "titleFontSize": 8, "titleFontWeight": "normal"}
STYLE = {
    "font": "Liberation Sans, Arial, Helvetica, sans-serif",
    "axis": TEXT | {"gridColor": "#e6eaee", "tickCount": 5},
    "legend": TEXT | {"symbolSize": 50, "symbolOpacity": 1},
    "header": TEXT | {"labelFontSize": 9},
    "text": {"fontSize": 8},
    "title": {"fontSize": 8, "fontWeight": "normal"},
    "line": {"strokeWidth": 1.2},
}


class Figure(NamedTuple):
    name: str
    caption: str
    svg: str


def draw_figures(tables: Tables, colours: dict[str, str], notice: str | None) -> Iterator[Figure]:
    """`notice` stands above each chart."""
    for entry in yaml.safe_load(Path("dvc.yaml").read_bytes())["plots"]:
        for file, plot in entry.items() if isinstance(entry, dict) else ():
            if (table := tables.get(Path(file).stem)) is not None and len(table):
                spec = _for_print(_filled(plot, table), table, colours) | {
                    "config": STYLE,
                    "title": notice or "",
                }
                yield Figure(
                    Path(file).stem, f"{plot['title']}.", _at_print_width(vl_convert.vegalite_to_svg(spec))
                )


def _filled(plot: dict[str, str], table: pd.DataFrame) -> Spec:
    """As DVC fills a template."""
    text = Path(plot["template"]).read_text("utf-8")
    for axis in "xy":
        for anchor, value in ((axis, plot[axis]), (f"{axis}_label", plot.get(f"{axis}_label", plot[axis]))):
            text = text.replace(f'"<DVC_METRIC_{anchor.upper()}>"', json.dumps(value))
    return json.loads(text) | {"data": {"values": json.loads(table.to_json(orient="records"))}}


def _for_print(spec: Spec, table: pd.DataFrame, colours: dict[str, str]) -> Spec:
    """A template sets runs side by side on a screen. A paper has one run, and less room."""
    chart = spec.get("spec", spec)
    across = 1
    if facet := spec.get("facet"):
        spec["facet"] = facet = facet.get("column", facet)
        facet.setdefault("sort", list(dict.fromkeys(table[facet["field"]])))
        panels = table[facet["field"]].nunique()
        spec["columns"] = across = panels if panels <= 4 else 3
    side = 125 if across == 1 else (PAGE * POINTS - 130) / across - 20
    if "actual" in table:  # a matrix, whose cells must hold their text
        chart["width"] = chart["height"] = {"step": 27}
    else:
        chart["width"] = side
        chart["height"] = min(side, 150) if isinstance(chart["height"], int) else {"step": 13}
    models = list(dict.fromkeys(table["model"]))
    scale = {"domain": models, "range": [colours[name] for name in models]}
    for encoding in _encodings(chart):
        for channel in [
            name for name, own in encoding.items() if isinstance(own, dict) and own.get("field") == "run"
        ]:
            del encoding[channel]
            if channel == "color":  # the axis names the models
                encoding["color"] = {"field": "model", "legend": None}
        if encoding.get("color", {}).get("field") == "model":
            encoding["color"]["scale"] = scale
    return spec


def _encodings(chart: Spec) -> Iterator[Spec]:
    yield chart.get("encoding", {})
    for layer in chart.get("layer", []):
        yield from _encodings(layer)


def _at_print_width(svg: str) -> str:
    """A wider chart shrinks. A narrower one gets margins, so that its text is no larger than the others'."""
    size = re.search(r' width="([\d.]+)" height="([\d.]+)" viewBox="[^"]*"', svg)
    assert size is not None
    width, height = map(float, size.groups())
    printed = POINTS * (COLUMN if width < 1.3 * COLUMN * POINTS else PAGE)  # the converter's pixel is a point
    shown = max(width, printed)
    box = f"{(width - shown) / 2:.1f} 0 {shown:.1f} {height:g}"
    return svg.replace(
        size[0], f' width="{printed:.1f}" height="{printed * height / shown:.1f}" viewBox="{box}"', 1
    )
