"""Turn a finished study into its metrics files, chart data, panels and report."""

from tumorbench import paths
from tumorbench.report.findings import Findings, find
from tumorbench.report.metrics_files import write_metrics
from tumorbench.report.page import write_page
from tumorbench.report.panels import make_panels, write_panels
from tumorbench.report.results import Results
from tumorbench.report.tables import make_tables, write_tables


def write_outputs(study: Results, show_scans: bool) -> Findings:
    findings = find(study)
    tables, panels = make_tables(study, findings), make_panels(study)
    write_metrics(findings, paths.METRICS)
    write_tables(tables, study.stamp, paths.CHARTS)
    write_panels(panels, paths.PANELS)
    write_page(study, findings, tables, panels if show_scans else {}, paths.REPORT)
    return findings


def overview(findings: Findings) -> str:
    """A few lines for the terminal."""
    width = max(map(len, findings.by_model))
    lines = [f"Test accuracy{' on synthetic data' if findings.synthetic else ''}, best on validation first:"]
    for name, model in findings.by_model.items():
        line = "{value:6.1%} ({low:.1%} to {high:.1%})".format(**dict(model.test.accuracy))
        if model.uncorrected:
            line += f", without the corrections {model.uncorrected.accuracy.value:.1%}"
        if findings.patients:
            line += f", by patient {model.patient_accuracy.value:.1%}"
        if model.erasure:
            verdict = "passes" if model.erasure.passed else "FAILS"
            line += f", {verdict} the shortcut check ({model.erasure.auroc.value:.2f})"
        if findings.test_leaked:
            parts = {"leaked": model.leaked.accuracy.value, "clean": model.clean.accuracy.value}
            line += "".join(f", {part} {value:.1%}" for part, value in parts.items() if value is not None)
        if model.from_scratch:
            line += ", from scratch"
        if model.made_elsewhere:
            line += ", made elsewhere"
        lines.append(f"  {name:{width}} {line}")
    lines.append(f"Test images found leaked: {findings.leaked_share:.1%}")
    lines.append(f"Images whose patient is known: {findings.patient_known_share:.1%}")
    return "\n".join(lines)
