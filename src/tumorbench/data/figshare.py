"""Convert Figshare's MATLAB files to PNG images, masks and a manifest."""

import io
import re
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from tumorbench.data import depth
from tumorbench.data.cache import cached, fingerprint
from tumorbench.data.dataset import COLUMNS, Dataset, in_parallel
from tumorbench.data.images import File, Mask, Pixels
from tumorbench.data.layout import Contents, open_dataset
from tumorbench.data.listing import READ_ERRORS, is_zip, list_names, open_zip
from tumorbench.data.manifest import MANIFEST
from tumorbench.data.problems import refuse

LABELS = {1: "meningioma", 2: "glioma", 3: "pituitary"}
ORIGINAL = re.compile(r"(^|/)(\d+\.mat|brainTumorDataPublic[^/]*\.zip)$", re.IGNORECASE)


def originals_among(contents: Contents) -> list[File]:
    """The numbered .mat files and the zips of them, unless there are ordinary images too."""
    names = [] if contents.images else contents.others
    return [contents.root / name for name in names if ORIGINAL.search(name)]


def convert(originals: list[File]) -> Dataset:
    """The conversion is kept in the cache, under a key made of the originals and of this code."""
    key = fingerprint([Path(__file__), Path(depth.__file__), *originals])
    return open_dataset(cached(f"figshare-{key}", partial(_write, originals)))


def read_slice(file: File) -> tuple[Pixels, Mask, str, str]:
    """One slice's image, mask, label and person."""
    import h5py

    with h5py.File(io.BytesIO(file.read_bytes())) as content:
        record = content["cjdata"]
        image, mask = record["image"][()].T, record["tumorMask"][()].T  # MATLAB stores columns first
        label = LABELS[int(record["label"][()].item())]
        patient = "".join(map(chr, record["PID"][()].ravel()))
    # Ids that differ by a final letter, such as MR040240 and MR040240B, appear to be one person.
    return depth.to_eight_bits(image), mask > 0, label, re.sub(r"(?<=\d)[A-Za-z]$", "", patient)


def _slices(originals: list[File]) -> list[tuple[int, File]]:
    """Each slice once, in numeric order, even where a zip lies beside its unpacked files."""
    files: list[File] = []
    for original in originals:
        if is_zip(original.name):
            root = open_zip(original)
            files += [root / name for name in list_names(root) if ORIGINAL.search(name)]
        else:
            files.append(original)
    return sorted({int(file.stem): file for file in files if file.stem.isdigit()}.items())


def _write(originals: list[File], folder: Path) -> None:
    slices = _slices(originals)
    for name in ("images", "masks"):
        (folder / name).mkdir(parents=True)
    broken: list[str] = []

    def write_slice(index: int) -> tuple[str, ...]:
        number, file = slices[index]
        try:
            image, mask, label, patient = read_slice(file)
        except (*READ_ERRORS, KeyError, ValueError) as error:
            broken.append(f"{file}: {error}")
            return ()
        image_path, mask_path = f"images/{number}.png", f"masks/{number}.png"
        Image.fromarray(image).save(folder / image_path, compress_level=1)
        Image.fromarray(mask.astype(np.uint8) * 255).save(folder / mask_path)
        return image_path, label, patient, mask_path, ""

    rows = list(in_parallel(write_slice, len(slices), "Converting"))
    refuse("These are not intact Figshare slices. Download them again", sorted(broken))
    pd.DataFrame(rows, columns=COLUMNS).to_csv(folder / MANIFEST, index=False, lineterminator="\n")
