"""A checkpoint's answers for whole real scans: glioma patients of TCGA-LGG, and healthy heads.

    python benchmarks/whole_scans.py CHECKPOINT kaggle_3m IXI/Nifti/T1

The rule for scans was developed on LGG's sites CS and DU and on the first 60 IXI volumes by name. Without
--development, those are left out.
"""

import json
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import typer
from PIL import Image

from tumorbench.predict import Predictor
from tumorbench.spelling import natural_order
from tumorbench.statistics.intervals import wilson

DEVELOPED_SITES, DEVELOPED_HEADS = ("CS", "DU"), 60
FLAIR, CONTRAST = 1, 2  # channels of LGG's pictures


def contrast_scan(patient: Path, target: Path) -> np.ndarray | None:
    """Write the contrast T1 as one file, if there is one, and return which slices have a lesion."""
    files = sorted(patient.glob("*[0-9].tif"), key=lambda file: natural_order(file.name))
    slices = np.stack([Image.open(file) for file in files])
    if (slices[..., CONTRAST] == slices[..., FLAIR]).all():
        return None
    first, *others = map(Image.fromarray, slices[..., CONTRAST])
    first.save(target, save_all=True, append_images=others)
    return np.array([np.any(Image.open(file.with_stem(f"{file.stem}_mask"))) for file in files])


def share(hits: list[bool]) -> dict[str, float]:
    low, high = wilson(sum(hits), len(hits))
    return {"count": sum(hits), "of": len(hits), "low": round(low, 4), "high": round(high, 4)}


def main(checkpoint: Path, lgg: Path, healthy: Path, development: bool = False) -> None:
    predictor, tumours, on_lesion = Predictor(checkpoint), [], []
    with tempfile.TemporaryDirectory() as scratch:
        for patient in sorted(lgg.glob("TCGA_*")):
            if (patient.name.split("_")[1] in DEVELOPED_SITES) != development:
                continue
            if (lesion := contrast_scan(patient, file := Path(scratch) / "scan.tif")) is not None:
                tumours += predictor.predict(file)
                on_lesion.append(bool(lesion[list(tumours[-1].deciding_slices)].any()))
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
