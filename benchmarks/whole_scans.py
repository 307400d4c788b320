"""A checkpoint's answers for whole real scans: glioma patients of TCGA-LGG, and healthy heads.

    python benchmarks/whole_scans.py CHECKPOINT kaggle_3m IXI/Nifti/T1

The rule for scans was developed on LGG's sites CS and DU and on the first 60 IXI volumes by name. Without
--development, those are left out.
"""

import json
import tempfile
from collections import Counter
from pathlib import Path

import typer
from PIL import Image

from tumorbench.datasets.contents import survey
from tumorbench.predict import Predictor
from tumorbench.sources.named.lgg import contrast_scan, list_slices
from tumorbench.statistics.intervals import wilson

DEVELOPED_SITES, DEVELOPED_HEADS = ("CS", "DU"), 60


def share(hits: list[bool]) -> dict[str, float]:
    low, high = wilson(sum(hits), len(hits))
    return {"count": sum(hits), "of": len(hits), "low": round(low, 4), "high": round(high, 4)}


def main(checkpoint: Path, lgg: Path, healthy: Path, development: bool = False) -> None:
    predictor, tumours, on_lesion = Predictor(checkpoint), [], []
    with tempfile.TemporaryDirectory() as scratch:
        for patient, slices in list_slices(survey(lgg)).items():
            if (patient.split("_")[1] in DEVELOPED_SITES) == development and (scan := contrast_scan(slices)):
                images, masks = scan
                first, *others = map(Image.fromarray, images)
                first.save(file := Path(scratch) / "scan.tif", save_all=True, append_images=others)
                tumours += predictor.predict(file)
                on_lesion.append(bool(masks[list(tumours[-1].deciding_slices)].any()))
    volumes = sorted(healthy.glob("*.nii.gz"))
    heads = predictor.predict(*(volumes[:DEVELOPED_HEADS] if development else volumes[DEVELOPED_HEADS:]))
    found, alarms = ([one.label not in (None, "notumor") for one in part] for part in (tumours, heads))
    figures = {
        "erased_auroc": predictor.card.erased_auroc,
        "found": share(found),
        "found_on_the_lesion": share([both == (True, True) for both in zip(found, on_lesion, strict=True)]),
        "called_glioma": share([one.label == "glioma" for one in tumours]),
        "alarms": share(alarms),
        "statuses": {
            "lgg": Counter(one.status for one in tumours),
            "ixi": Counter(one.status for one in heads),
        },
    }
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    typer.run(main)
