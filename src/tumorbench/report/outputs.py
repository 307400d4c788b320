"""Turn a finished study into its metrics files, chart data, panels and report."""

from pathlib import Path

from tumorbench.evaluation.metrics import Figures
from tumorbench.report.findings import find
from tumorbench.report.metrics_files import write_metrics
from tumorbench.report.page import write_page
from tumorbench.report.panels import make_panels, write_panels
from tumorbench.report.study import Study
from tumorbench.report.tables import make_tables, write_tables


def write_outputs(study: Study, metrics: Path, plots: Path) -> Figures:
    findings = find(study)
    tables, panels = make_tables(study, findings), make_panels(study)
    write_metrics(findings, metrics)
    write_tables(tables, study.stamp, plots / "charts")
    write_panels(panels, plots / "panels")
    write_page(study, findings, tables, panels, plots / "report.html")
    return findings


def overview(findings: Figures) -> str:
    """A few lines for the terminal."""
    width = max(map(len, findings["by_model"]))
    lines = [f"Test accuracy{' on synthetic data' * findings['synthetic']}, best on validation first:"]
    for name, model in findings["by_model"].items():
        line = "{accuracy:6.1%} ({accuracy_low:.1%} to {accuracy_high:.1%})".format(**model["test"])
        if findings["test_leaked"]:
            parts = {part: model[part]["accuracy"] for part in ("leaked", "clean")}
            line += "".join(f", {part} {value:.1%}" for part, value in parts.items() if value is not None)
        lines.append(f"  {name:{width}} {line}")
    lines.append(f"Test images found leaked: {findings['leaked_share']:.1%}")
    lines.append(f"Images whose patient is known: {findings['patient_known_share']:.1%}")
    return "\n".join(lines)
