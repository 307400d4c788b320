"""Give each image its role in each fold: training, validation or test."""

from tumorbench import paths
from tumorbench.audit.result import Audit
from tumorbench.datasets.bundle import open_bundle
from tumorbench.datasets.names import check_healthy_class
from tumorbench.pipeline.stage import stage
from tumorbench.splitting.assign import make_split
from tumorbench.splitting.settings import Splitting


@stage
def main(*, splitting: Splitting, healthy_class: str, has_reference: bool) -> None:
    dataset = open_bundle(paths.BUNDLE)
    check_healthy_class(healthy_class, dataset.classes)
    split = make_split(dataset, paths.BUNDLE, Audit.load(paths.AUDIT), splitting, has_reference)
    split.save(paths.SPLIT)
    train, val, test = (len(split.rows(0, role)) for role in ("train", "val", "test"))
    print(f"train {train:,} / validation {val:,} / test {test:,}", *split.summary.caveats, sep="\n")
