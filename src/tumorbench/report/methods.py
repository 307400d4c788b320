"""What this run did, in prose. Its words are in `templates/methods.md`."""

import platform
import re
from importlib import metadata, resources
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from tumorbench import __version__
from tumorbench.files import markdown_text
from tumorbench.models import scans
from tumorbench.models.card import LEAST_AUROC
from tumorbench.models.run import Run
from tumorbench.report.findings import Findings
from tumorbench.report.numbers import FILTERS
from tumorbench.report.panels import method_name
from tumorbench.report.results import Results
from tumorbench.store.painting import MOST_OVERLAP

LIBRARIES = {
    "torch": "PyTorch",
    "timm": "timm",
    "scikit-learn": "scikit-learn",
    "scipy": "SciPy",
    "dvc": "DVC",
}
# The works behind a timm tag, by a pattern in it.
ARCHITECTURES = {
    "^vit_": "vit",
    "augreg": "augreg",
    "^deit_": "deit",
    "^swin_": "swin",
    "^beit_": "beit",
    "^eva02_": "eva02",
    r"^resnet\d": "resnet",
    "^convnext_": "convnext",
    "dinov2": "dinov2",
}


def describe_methods(study: Results, findings: Findings, markdown: bool) -> str:
    """Paragraphs, and headings that start with `## `. As Markdown, it has Pandoc's citations."""
    # Only the template's own blank lines part paragraphs, not those that an unmet condition leaves.
    source = (resources.files("tumorbench.report") / "templates" / "methods.md").read_text("utf-8")
    template = prose("tumorbench.report", study, findings, markdown).from_string(source.replace("\n\n", "\f"))
    paragraphs = (" ".join(block.split()) for block in template.render().split("\f"))
    return "\n\n".join(filter(None, paragraphs))


def prose(package: str, study: Results, findings: Findings, markdown: bool) -> Environment:
    """For templates of plain text. Whatever a user named has to pass their `text` filter."""

    def cite(*keys: str) -> str:
        return f" [{'; '.join(f'@{key}' for key in keys)}]" if markdown and keys else ""

    environment = Environment(loader=PackageLoader(package), undefined=StrictUndefined)
    escape = markdown_text if markdown else lambda text: " ".join(text.split())
    environment.filters |= FILTERS | {"text": escape, "method": method_name, "works": _works}
    shared: dict[str, Any] = {
        "study": study,
        "found": findings,
        "models": findings.by_model,
        "best": findings.by_model[findings.best_model],
        "cite": cite,
        "markdown": markdown,
        "least_auroc": LEAST_AUROC,
        "most_overlap": MOST_OVERLAP,
        "of_scans": scans,
        "version": __version__,
        "versions": [f"Python {platform.python_version()}"]
        + [f"{title} {metadata.version(name)}" for name, title in LIBRARIES.items()],
    }
    environment.globals |= shared
    return environment


def _works(run: Run) -> list[str]:
    return [key for pattern, key in ARCHITECTURES.items() if re.search(pattern, run.settings.get("tag", ""))]
