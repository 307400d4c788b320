"""Compare the selected models, and write the metrics, the charts and the report."""

from pathlib import Path

from stages.common import ARTIFACTS, stage
from tumorbench.report.outputs import overview, write_outputs
from tumorbench.report.study import read_study


@stage
def main() -> None:
    findings = write_outputs(read_study(ARTIFACTS), Path("metrics"), Path("plots"))
    print(overview(findings))
    print("The report is plots/report.html")
