"""Draw the README's chart from the records: three views of the same models."""

from typing import Any

import vl_convert

from results import ROOT
from results.tables import load

CHART = ROOT / "docs" / "headline.svg"
GROUPED = ("kaggle-lesions", "kaggle-checks-vit-deit", "kaggle-checks-swin-hybrid")  # on the default split
# Each panel's title, the ends of its axis, and its number format.
PANELS = [
    ("Accuracy on the published test", [0.8, 1], ".0%"),
    ("Accuracy on unseen patients", [0.8, 1], ".0%"),
    ("Shortcut check", [0.4, 1], ".1f"),
    ("Other hospitals: tumour or none", [0.2, 1], ".1f"),
]


def _figures() -> dict[str, list[tuple[float, ...]]]:
    """For each model that has them all, a figure for each panel with its interval."""
    runs, figures = {name: record["metrics"] for name, record in load().items()}, {}
    for name, model in (item for study in GROUPED for item in runs[study]["models"].items()):
        if "erasure" in model and (published := runs.get(f"kaggle-published-{name}")):
            parts = [
                (published["models"][name], "accuracy"),
                (model, "accuracy"),
                (model["erasure"], "auroc"),
            ]
            parts.append((model["external_test"], "detection_auroc"))
            figures[name] = [tuple(part[key + end] for end in ("", "_low", "_high")) for part, key in parts]
    return figures


def _panel(place: int, figures: dict[str, list[tuple[float, ...]]]) -> dict[str, Any]:
    title, domain, style = PANELS[place]
    is_share = style.endswith("%")
    rows = [
        dict(zip(("value", "low", "high"), own[place], strict=True), model=name)
        for name, own in figures.items()
    ]
    x = {
        "type": "quantitative",
        "title": None,
        "scale": {"domain": domain},
        "axis": {"format": style, "tickCount": 4},
    }
    y = {"field": "model", "sort": None, "title": None} | ({"axis": None} if place else {})
    text = {"field": "value", "format": ".1%" if is_share else ".2f"}
    return {
        "title": {"text": title, "subtitle": " " if is_share else "AUROC; 0.5 is chance", "fontSize": 12},
        "data": {"values": rows},
        "width": 185,
        "height": {"step": 42},
        "encoding": {"y": y, "x": x | {"field": "value"}},
        "layer": [
            {
                "mark": {"type": "rule", "size": 2},
                "encoding": {"x": x | {"field": "low"}, "x2": {"field": "high"}},
            },
            {"mark": {"type": "circle", "size": 80, "opacity": 1}},
            {"mark": {"type": "text", "dy": -12}, "encoding": {"text": text}},
        ],
    }


def draw() -> str:
    figures = _figures()
    style = {"mark": {"color": "#17578f"}, "rule": {"color": "#17578f"}, "axisY": {"labelFontSize": 12}}
    panels = [_panel(place, figures) for place in range(len(PANELS))]
    return vl_convert.vegalite_to_svg({"hconcat": panels, "spacing": 26, "config": style})


if __name__ == "__main__":
    CHART.write_text(draw(), "utf-8")
