"""Turn a finished study into its metrics files, chart data, panels and report."""

from tumorbench import paths
from tumorbench.report.findings import Findings, find
from tumorbench.report.metrics_files import write_metrics
from tumorbench.report.page import write_page
from tumorbench.report.panels import make_panels, write_panels
from tumorbench.report.results import Results
from tumorbench.report.tables import Tables, make_tables, write_tables
from tumorbench.report.warnings import list_warnings


def write_outputs(study: Results, show_scans: bool) -> tuple[Findings, Tables, list[str]]:
    findings = find(study)
    tables, panels = make_tables(study, findings), make_panels(study)
    warnings = list_warnings(study, findings)
    write_metrics(findings, paths.METRICS)
    write_tables(tables, study.stamp, paths.CHARTS)
    write_panels(panels, paths.PANELS)
    write_page(study, findings, tables, warnings, panels if show_scans else {}, paths.REPORT)
    return findings, tables, warnings
