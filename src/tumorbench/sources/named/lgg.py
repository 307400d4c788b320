"""TCGA's lower-grade gliomas: slices with a tumour and clear ones, from the same contrast T1 scans."""

import io
import re
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from tqdm import tqdm

from tumorbench.arrays import Pixels, Rows, spaced
from tumorbench.datasets.about import About
from tumorbench.datasets.contents import Contents
from tumorbench.datasets.dataset import Dataset
from tumorbench.datasets.layout import open_dataset
from tumorbench.datasets.listing import READ_ERRORS
from tumorbench.datasets.manifest import MANIFEST
from tumorbench.errors import UserError
from tumorbench.files import digest, sha256
from tumorbench.formats import volumes
from tumorbench.formats.images import File
from tumorbench.sources.cache import cached
from tumorbench.sources.download import from_kaggle
from tumorbench.sources.source import Source

SLICE = re.compile(r"(?:^|/)(?P<patient>TCGA_\w\w_\w{4})_\d{8}_(?P<number>\d+)(?P<mask>_mask)?\.tif$")
FLAIR, CONTRAST = 1, 2  # channels. Plain grey would be mostly FLAIR
EACH = 3  # slices of each kind from a patient
LEAST_TUMOUR = 0.5  # of the patient's largest area
LEAST_DISTANCE = 3  # in slices, from a clear one to any tumour

ABOUT = About(
    name="lgg",
    title="TCGA lower-grade gliomas (LGG)",
    credit="Buda, Saha and Mazurowski (2019), from The Cancer Imaging Archive; "
    "kaggle.com/datasets/mateuszbuda/lgg-mri-segmentation",
    licence="CC BY-NC-SA 4.0: not for commercial use",
)

Patients = dict[str, list[tuple[File, File]]]  # each slice and its mask, in order


def read(contents: Contents) -> Dataset | None:
    """None unless these are the publisher's files and no others. The chosen slices are kept in the cache."""
    if not (patients := list_slices(contents)):
        return None
    files = [file for slices in patients.values() for pair in slices for file in pair]
    key = digest(*map(sha256, [Path(__file__), Path(volumes.__file__), *files]))
    dataset = open_dataset(cached(f"lgg-{key}", partial(_write, patients)))
    return replace(dataset, method="the publisher's own layout", about=ABOUT)


def list_slices(contents: Contents) -> Patients:
    """The download may hold the folder twice, and then one copy is used."""
    found: dict[str, dict[int, dict[bool, File]]] = defaultdict(lambda: defaultdict(dict))
    for name in contents.images:
        if not (parts := SLICE.search(name)):
            return {}
        found[parts["patient"]][int(parts["number"])].setdefault(bool(parts["mask"]), contents.root / name)
    if any(len(pair) < 2 for slices in found.values() for pair in slices.values()):
        return {}
    return {
        patient: [(pair[False], pair[True]) for _, pair in sorted(slices.items())]
        for patient, slices in sorted(found.items())
    }


def contrast_scan(slices: list[tuple[File, File]]) -> tuple[Pixels, Pixels] | None:
    """A patient's contrast T1 and masks. None where the publisher had none, and repeated the FLAIR."""
    images, masks = (np.stack([_pixels(file) for file in files]) for files in zip(*slices, strict=True))
    return None if (images[..., CONTRAST] == images[..., FLAIR]).all() else (images[..., CONTRAST], masks)


def _pixels(file: File) -> Pixels:
    try:
        return np.asarray(Image.open(io.BytesIO(file.read_bytes()), formats=["TIFF"]))
    except READ_ERRORS as error:
        raise UserError(f"{file} is damaged ({error}). Download it again.") from error


def _chosen(images: Pixels, masks: Pixels) -> dict[str, Rows]:
    areas = np.count_nonzero(masks, axis=(1, 2))
    near = np.convolve(areas > 0, np.ones(2 * LEAST_DISTANCE - 1), "same") > 0
    kinds = {
        "glioma": np.flatnonzero(areas >= max(LEAST_TUMOUR * areas.max(), 1)),
        "notumor": np.flatnonzero(~near & volumes.shows_head(images)),
    }
    return {label: numbers[spaced(len(numbers), EACH)] for label, numbers in kinds.items() if len(numbers)}


def _write(patients: Patients, folder: Path) -> None:
    folder.mkdir(parents=True)
    rows = []
    for patient, slices in tqdm(patients.items(), "Converting", disable=None):
        if not (scan := contrast_scan(slices)):
            continue
        images, masks = scan
        for label, numbers in _chosen(images, masks).items():
            for number in numbers:
                path = f"{patient}_{number + 1}.png"
                mask = f"{patient}_{number + 1}_mask.png" if masks[number].any() else ""
                Image.fromarray(images[number]).save(folder / path, compress_level=1)
                if mask:
                    Image.fromarray(masks[number]).save(folder / mask)
                rows.append((path, label, patient, mask, patient.split("_")[1]))
    table = pd.DataFrame(rows, columns=["path", "label", "patient", "mask", "site"])
    table.to_csv(folder / MANIFEST, index=False, lineterminator="\n")


SOURCE = Source(
    ABOUT,
    page="https://www.kaggle.com/datasets/mateuszbuda/lgg-mri-segmentation/versions/2",
    size="size unknown until the host answers",
    archives={"lgg-v2.zip": partial(from_kaggle, "mateuszbuda", "lgg-mri-segmentation", 2)},
    read=read,
    patients=100,
)
