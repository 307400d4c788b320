"""Give each image its role in each fold: training, validation or test. Then read the corrections."""

from tumorbench import paths
from tumorbench.audit.result import Audit
from tumorbench.datasets.bundle import open_bundle
from tumorbench.datasets.locations import Finder, Locations
from tumorbench.datasets.names import check_healthy_class
from tumorbench.pipeline.inputs import Input
from tumorbench.pipeline.stage import stage
from tumorbench.splitting.assign import make_split
from tumorbench.splitting.corrections import read_corrections
from tumorbench.splitting.settings import Splitting
from tumorbench.splitting.split import require_usable
from tumorbench.store.corrections import NO_CORRECTIONS


@stage
def main(*, splitting: Splitting, healthy_class: str, has_reference: bool, corrections: Input) -> None:
    dataset, audit = open_bundle(paths.BUNDLE), Audit.load(paths.AUDIT)
    check_healthy_class(healthy_class, dataset.classes)
    drawn = make_split(dataset, audit, splitting, has_reference)
    found = NO_CORRECTIONS
    if corrections.path:
        finder = Finder(Locations.load(paths.LOCATIONS))
        found = read_corrections(corrections.path, dataset, finder, audit.images["patient"], healthy_class)
        corrections.verify()
        print(f"Corrections: {len(found.excluded):,} excluded, {len(found.labels):,} relabelled")
    split = drawn.corrected(found)
    require_usable(split.roles, split.labels, dataset.classes, "The corrections exclude too many images")
    drawn.save(paths.SPLIT)
    found.save(paths.CORRECTIONS)
    found.among(drawn.seen).save(paths.SEEN_CORRECTIONS)  # so that correcting a test image retrains nothing
    train, val, test = (len(split.rows(0, role)) for role in ("train", "val", "test"))
    which = f", in the first of {len(split.roles)} folds" if len(split.roles) > 1 else ""
    print(f"train {train:,} / validation {val:,} / test {test:,}{which}", *split.summary.caveats, sep="\n")
