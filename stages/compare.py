"""Compare the selected models, and write the metrics, the charts and the report."""

from tumorbench import paths
from tumorbench.pipeline.stage import stage
from tumorbench.report.comparability import comparability_notice
from tumorbench.report.outputs import overview, write_outputs
from tumorbench.report.results import Results


@stage
def main(*, selected: list[str], seeds: list[int], panels: bool) -> None:
    findings = write_outputs(Results(selected, seeds), show_scans=panels)
    print(overview(findings))
    if notice := comparability_notice(findings):
        print(notice)
    print(f"The report is {paths.REPORT}. To go through the errors, open {paths.REVIEW / 'index.html'}")
