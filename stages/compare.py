"""Compare the selected models, and write the metrics, the charts and the report."""

from tumorbench import paths
from tumorbench.pipeline.stage import stage
from tumorbench.report.outputs import overview, write_outputs
from tumorbench.report.results import Results


@stage
def main(*, selected: list[str], seeds: list[int], panels: bool) -> None:
    print(overview(write_outputs(Results(selected, seeds), show_scans=panels)))
    print(f"The report is {paths.REPORT}")
