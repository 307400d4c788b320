"""List every tested case, most doubtful label first, and write the page for going through them."""

from tumorbench import paths
from tumorbench.datasets.locations import Locations
from tumorbench.files import emptied
from tumorbench.pipeline.stage import stage
from tumorbench.report.results import Results
from tumorbench.review.cases import Cases
from tumorbench.review.page import write_review


@stage
def main(*, selected: list[str], seeds: list[int]) -> None:
    cases = Cases(Results(selected, seeds), Locations.load(paths.LOCATIONS))
    cases.save(emptied(paths.REVIEW) / "cases.csv")
    write_review(cases, paths.REVIEW)
