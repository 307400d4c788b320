"""Write `paper/`, and the figures that DVC shows without a network."""

import re
from importlib import resources

import vl_convert

from tumorbench import paths
from tumorbench.files import emptied
from tumorbench.paper.figures import draw_figures
from tumorbench.paper.folder import replace_files
from tumorbench.paper.heat_maps import heat_map_panel
from tumorbench.paper.latex import latex_document
from tumorbench.paper.tables import make_tables
from tumorbench.paper.word import word_document
from tumorbench.report.charts import model_colours
from tumorbench.report.findings import Findings
from tumorbench.report.methods import describe_methods, prose
from tumorbench.report.panels import method_name
from tumorbench.report.results import Results
from tumorbench.report.tables import Tables


def write_paper(
    study: Results, findings: Findings, charts: Tables, warnings: list[str], show_scans: bool
) -> None:
    files: dict[str, bytes] = {}
    captions = {}
    emptied(paths.FIGURES)
    for name, caption, svg in draw_figures(
        charts, model_colours(study), study.stamp if findings.synthetic else None
    ):
        files[f"figures/{name}.svg"] = svg.encode()
        files[f"figures/{name}.pdf"] = vl_convert.svg_to_pdf(svg)
        captions[f"{name}.pdf"] = caption
        (paths.FIGURES / f"{name}.svg").write_bytes(svg.encode())
    for name, results in study.models.items():
        if show_scans and (found := results.explanation):
            files[f"figures/maps-{name}.png"] = heat_map_panel(study.store, found.cases)
            captions[f"maps-{name}.png"] = (
                f"The best, median and worst heat maps of {name} ({method_name(found.metrics.method)}) in "
                f"each class, on {study.stamp}. Any tumour mask is outlined in cyan."
            )

    tables, title = make_tables(study, findings), study.about.title
    template = prose("tumorbench.paper", study, findings, markdown=True).get_template("checklist.md")
    texts = {
        "methods.md": f"# Methods\n\n{describe_methods(study, findings, markdown=True)}\n",
        "checklist.md": template.render(
            tables={table.name: number for number, table in enumerate(tables, 1)},
            warnings=warnings,
        ).lstrip(),
    }
    texts["references.bib"] = _references("".join(texts.values()))
    texts["results.tex"] = latex_document(title, tables, captions)
    files |= {name: text.encode() for name, text in texts.items()}
    replace_files(paths.PAPER, files | {"results.docx": word_document(title, tables)})


def _references(text: str) -> str:
    """The entries that the text cites."""
    cited = set(re.findall(r"(?<!\\)@(\w+)", text))
    entries = (
        (resources.files("tumorbench.paper") / "templates" / "references.bib")
        .read_text("utf-8")
        .split("\n\n")
    )
    return "\n".join(f"{entry.strip()}\n" for entry in entries if re.split("[{,]", entry)[1] in cited)
