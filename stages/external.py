"""Pack the external test set, less what overlaps with the training and validation images."""

from stages.common import ARTIFACTS, emptied, plan, stage
from tumorbench.files import write_json


@stage
def main() -> None:
    settings, out = plan("external"), emptied(ARTIFACTS / "external")
    if settings["external"] == "none":
        write_json(out / "external.json", {})
        return

    from dataclasses import asdict

    import numpy as np
    import pandas as pd

    from stages.datasets import fetched, named_by
    from tumorbench.data.pack import pack
    from tumorbench.data.sources import ABOUT
    from tumorbench.evaluation.external import unseen_part
    from tumorbench.settings.run import Framing

    dataset, other = fetched(), named_by("external", settings["external"])
    assert other is not None
    roles = pd.read_csv(ARTIFACTS / "split" / "split.csv").filter(like="fold_")
    seen = np.flatnonzero((roles != "test").any(axis=1))
    kept, groups, counts = unseen_part(dataset, seen, other, named_by("reference", settings["reference"]))
    about = ABOUT.get(settings["external"], ABOUT["own"])
    if len(kept):
        pack(kept, {}, dataset.classes, Framing(**plan("preprocess")), asdict(about), out / "store")
        np.save(out / "groups.npy", groups)
    title = "a local dataset" if about.private else about.title
    write_json(out / "external.json", {"title": title, "credit": about.credit, **counts})
    print("External test: {kept:,} of {images:,} images kept, {removed_overlap:,} overlap".format(**counts))
