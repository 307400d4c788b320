"""Pack the external test set, less what overlaps with the training and validation images."""

from tumorbench import paths
from tumorbench.datasets.bundle import open_bundle
from tumorbench.datasets.reading import Reading, shared_patients
from tumorbench.pipeline.inputs import Input
from tumorbench.pipeline.stage import skip, stage
from tumorbench.sources.catalog import locate_second, recognise, source_of
from tumorbench.splitting.split import Split
from tumorbench.store.store import Framing


@stage
def main(
    *, external: Input, external_ids: str, reference: Input, layout: str, series: list[str], framing: Framing
) -> None:
    if (other := locate_second(external.place, layout, series)) is None:
        return skip(paths.EXTERNAL)
    from tumorbench.audit.run import overlap
    from tumorbench.evaluation.overlap import pack_unseen

    dataset, seen = open_bundle(paths.BUNDLE), Split.load(paths.SPLIT).seen
    about = recognise(other) if external.path else source_of(external.value).about
    known = locate_second(reference.place, layout, series)
    ours, theirs = overlap(dataset, other, known, shared_ids=external_ids == "shared")
    found = pack_unseen(other, theirs, ours[seen], dataset.classes, about, framing, paths.EXTERNAL)
    external.verify()
    reference.verify()
    print(f"External test: {found.kept:,} of {found.images:,} images kept, {found.removed_overlap:,} overlap")
    print(f"  {about.title}. Licence: {about.licence}\n{Reading.of(other)}")
    if external_ids == "shared" and (shared := shared_patients(dataset, other)):
        print(
            f"{shared:,} of its patient ids are ours too. If they are other people: -S external_ids=separate"
        )
