"""Find copies, neighbouring slices and shared patients, and inherit ids and masks from the reference."""

from tumorbench import paths
from tumorbench.audit.run import audit
from tumorbench.datasets.about import About
from tumorbench.datasets.bundle import open_bundle
from tumorbench.datasets.locations import Locations
from tumorbench.pipeline.inputs import Input
from tumorbench.pipeline.stage import stage
from tumorbench.sources.catalog import locate_second, recognise


@stage
def main(*, reference: Input, layout: str, series: list[str]) -> None:
    known = locate_second(reference.place, layout, series)
    result = audit(open_bundle(paths.BUNDLE), known)
    found = result.summary = result.summary.model_copy(
        update={"synthetic": About.load(paths.ABOUT).synthetic}
    )
    result.images["path"] = Locations.load(paths.LOCATIONS).paths  # the bundle renames some
    result.save(paths.AUDIT)
    if known:
        recognise(known).save(paths.REFERENCE)
    reference.verify()
    print(
        f"{found.images:,} images in {found.groups:,} groups, each a patient with any copies and neighbours"
    )
    if known:
        print(f"{found.matched_to_reference:,} match a slice of the reference")
    if tied := result.tied_patients:
        print(
            f"{tied:,} patients share a group with another, whose images look alike: {paths.AUDIT}/images.csv"
        )
