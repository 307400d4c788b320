"""Pack the external test set, less what overlaps with the training and validation images."""

from tumorbench import paths
from tumorbench.datasets.layout import open_dataset
from tumorbench.pipeline.inputs import Input
from tumorbench.pipeline.stage import skip, stage
from tumorbench.sources.catalog import source_of
from tumorbench.splitting.split import Split
from tumorbench.store.store import Framing


@stage
def main(*, external: Input, reference: Input, framing: Framing) -> None:
    if (other := external.dataset()) is None:
        return skip(paths.EXTERNAL)
    from tumorbench.evaluation.overlap import pack_unseen

    dataset, seen = open_dataset(paths.BUNDLE), Split.load(paths.SPLIT).seen
    about = source_of("own" if external.path else external.value).about
    found = pack_unseen(dataset, seen, other, reference.dataset(), about, framing, paths.EXTERNAL)
    external.verify()
    reference.verify()
    print(f"External test: {found.kept:,} of {found.images:,} images kept, {found.removed_overlap:,} overlap")
