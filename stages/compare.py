"""Compare the selected models, and write the metrics, the charts, the report and the paper."""

from tumorbench import paths
from tumorbench.paper.outputs import write_paper
from tumorbench.pipeline.stage import stage
from tumorbench.report.comparability import comparability_notice
from tumorbench.report.console import overview
from tumorbench.report.outputs import write_outputs
from tumorbench.report.results import Results


@stage
def main(*, selected: list[str], seeds: list[int], panels: bool, title: str, credit: str) -> None:
    study = Results(selected, seeds, title, credit)
    findings, tables, warnings = write_outputs(study, show_scans=panels)
    write_paper(study, findings, tables, warnings, show_scans=panels)
    print(overview(findings, warnings))
    if notice := comparability_notice(findings):
        print(notice)
    print(
        f"The report: {paths.REPORT}. The cases: {paths.REVIEW / 'index.html'}. For a paper: {paths.PAPER}/"
    )
