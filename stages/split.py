"""Write the manifest of roles: training, validation or test, for each image and fold."""

import hashlib

import pandas as pd

from stages.common import ARTIFACTS, emptied, plan, stage
from stages.datasets import fetched
from tumorbench.audit.splits import caveats, split
from tumorbench.errors import UserError
from tumorbench.files import write_json


@stage
def main() -> None:
    settings, dataset = plan("split"), fetched()
    if settings["healthy_class"] not in ("notumor", *dataset.classes):
        raise UserError(
            f"healthy_class={settings['healthy_class']} is not one of the classes: "
            f"{', '.join(dataset.classes)}."
        )
    audited = pd.read_csv(ARTIFACTS / "audit" / "images.csv", dtype={"patient": str}, keep_default_na=False)
    images = dataset.table[["label", "split"]].assign(group=audited["group"])
    roles = split(
        images,
        *(settings[name] for name in ("split", "folds", "split_seed", "grouped_validation", "validation")),
    )
    table = pd.DataFrame(
        {
            "label": images["label"].map(dataset.classes.index),
            "group": images["group"],
            "patient_known": audited["patient"] != "",
            "matched": images.index.isin(pd.read_csv(ARTIFACTS / "audit" / "matches.csv")["row"]),
        }
    ).join(roles)
    text = table.to_csv(index_label="row", lineterminator="\n").encode()
    with (ARTIFACTS / "data" / "dataset.zip").open("rb") as file:
        digest = hashlib.file_digest(file, "sha256")
    digest.update(text)
    notes = caveats(images, roles)
    out = emptied(ARTIFACTS / "split")
    (out / "split.csv").write_bytes(text)
    write_json(
        out / "split.json",
        {
            "format": 1,
            "kind": settings["split"],
            "folds": settings["folds"],
            "grouped_validation": settings["grouped_validation"],
            "has_reference": plan("audit")["reference"] != "none",
            "fingerprint": digest.hexdigest()[:12],
            "caveats": notes,
        },
    )
    counts = roles["fold_0"].value_counts()
    print(
        f"train {counts['train']:,} / validation {counts['val']:,} / test {counts['test']:,}",
        *notes,
        sep="\n",
    )
