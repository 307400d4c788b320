"""The HTML report: one file that needs no network. Its words are in `templates/`."""

import base64
import io
import re
from collections.abc import Callable
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL.Image import Image
from plotly.offline import get_plotlyjs

from tumorbench.files import atomic
from tumorbench.models.card import LEAST_AUROC
from tumorbench.report.charts import MAPS, make_charts, model_colours
from tumorbench.report.findings import Findings
from tumorbench.report.panels import method_name
from tumorbench.report.results import Results
from tumorbench.report.tables import Tables

UNDEFINED = "\N{EN DASH}"


def write_page(
    study: Results, findings: Findings, tables: Tables, panels: dict[str, Image], path: Path
) -> None:
    environment = Environment(
        loader=PackageLoader("tumorbench.report"),
        autoescape=True,
        undefined=StrictUndefined,
        extensions=["jinja2.ext.do"],
    )
    environment.filters |= {
        "percent": percent,
        "decimal": _formatter(".3f"),
        "signed": _formatter("+z.3f"),
        "points": lambda value: _formatter("+z.1f")(100 * value),
        "brief": _formatter(".3g"),
        "whole": _whole,
        "p_value": lambda value: "<0.001" if value < 0.001 else f"{value:.3f}",
        "listing": _listing,
        "method": method_name,
    }
    environment.globals |= {
        "study": study,
        "least_auroc": LEAST_AUROC,
        "found": findings,
        "models": findings.by_model,
        "best": findings.by_model[findings.best_model],
        "elsewhere": [name for name, model in findings.by_model.items() if model.made_elsewhere],
        "trained": [name for name, model in findings.by_model.items() if not model.made_elsewhere],
        "rivals": _rivals(findings),
        "maps": {kind: label for kind, (label, _, _) in MAPS.items()},
        "colours": model_colours(study),
        "charts": make_charts(study, findings, tables),
        "pictures": {name: _embedded(panel) for name, panel in panels.items()},
    }
    with atomic(path) as scratch:
        page = environment.get_template("report.html").render(plotly=get_plotlyjs())
        scratch.write_text(page, encoding="utf-8", newline="\n")


def percent(share: float | None) -> str:
    """One decimal, but a few leaks never round to none, nor a few errors to a perfect score."""
    text = _formatter(".1%")(share)
    return text if share in (0, 1) else {"0.0%": "<0.1%", "100.0%": ">99.9%"}.get(text, text)


def _formatter(style: str) -> Callable[[float | None], str]:
    return lambda value: UNDEFINED if value is None else re.sub("^-", "\N{MINUS SIGN}", format(value, style))


def _whole(count: float | None) -> str:
    """A mean of counts keeps a decimal."""
    return UNDEFINED if count is None else format(round(count, 1), ",g" if count % 1 else ",.0f")


def _listing(names: list[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def _rivals(findings: Findings) -> dict[str, dict[str, list[str]]]:
    """For each model, those that it is `ahead` of, `level` with and `behind` on the test images."""
    rivals: dict[str, dict[str, list[str]]] = {
        name: {"ahead": [], "level": [], "behind": []} for name in findings.by_model
    }
    for pair in findings.pairs:
        winner, loser = (
            (pair.first, pair.second) if (pair.difference.value or 0) > 0 else (pair.second, pair.first)
        )
        rivals[winner]["ahead" if pair.distinct else "level"].append(loser)
        rivals[loser]["behind" if pair.distinct else "level"].append(winner)
    return rivals


def _embedded(panel: Image) -> str:
    content = io.BytesIO()
    panel.save(content, "JPEG", quality=85, subsampling=0)
    return "data:image/jpeg;base64," + base64.b64encode(content.getvalue()).decode()
