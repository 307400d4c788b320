"""The HTML report: one file that needs no network. Its words are in `templates/`."""

import base64
import io
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL.Image import Image
from plotly.offline import get_plotlyjs

from tumorbench.files import atomic
from tumorbench.models.card import LEAST_AUROC
from tumorbench.report.charts import MAPS, make_charts, model_colours
from tumorbench.report.findings import Findings
from tumorbench.report.methods import describe_methods
from tumorbench.report.numbers import FILTERS
from tumorbench.report.panels import method_name
from tumorbench.report.results import Results
from tumorbench.report.tables import Tables


def write_page(
    study: Results,
    findings: Findings,
    tables: Tables,
    warnings: list[str],
    panels: dict[str, Image],
    path: Path,
) -> None:
    environment = Environment(
        loader=PackageLoader("tumorbench.report"),
        autoescape=True,
        undefined=StrictUndefined,
        extensions=["jinja2.ext.do"],
    )
    environment.filters |= FILTERS | {"method": method_name}
    environment.globals |= {
        "study": study,
        "least_auroc": LEAST_AUROC,
        "found": findings,
        "models": findings.by_model,
        "best": findings.by_model[findings.best_model],
        "elsewhere": [name for name, model in findings.by_model.items() if model.made_elsewhere],
        "trained": [name for name, model in findings.by_model.items() if not model.made_elsewhere],
        "warnings": warnings,
        "methods": describe_methods(study, findings, markdown=False).split("\n\n"),
        "rivals": _rivals(findings),
        "maps": {kind: label for kind, (label, _) in MAPS.items()},
        "colours": model_colours(study),
        "charts": make_charts(study, findings, tables),
        "pictures": {name: _embedded(panel) for name, panel in panels.items()},
    }
    with atomic(path) as scratch:
        page = environment.get_template("report.html").render(plotly=get_plotlyjs())
        scratch.write_text(page, encoding="utf-8", newline="\n")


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
