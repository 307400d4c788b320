"""Jun Cheng's slices on Figshare, converted from MATLAB files to PNG images, masks and a manifest."""

import io
import re
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from tqdm import tqdm

from tumorbench.arrays import Mask, Pixels
from tumorbench.datasets.about import About
from tumorbench.datasets.contents import Contents
from tumorbench.datasets.dataset import COLUMNS, Dataset
from tumorbench.datasets.layout import open_dataset
from tumorbench.datasets.listing import READ_ERRORS, is_zip, list_names, open_zip
from tumorbench.datasets.manifest import MANIFEST
from tumorbench.errors import log, refuse
from tumorbench.files import digest, sha256
from tumorbench.formats import pixels
from tumorbench.formats.images import File
from tumorbench.sources.cache import cached
from tumorbench.sources.download import DownloadError, Remote, download_zip
from tumorbench.sources.source import Source
from tumorbench.threads import read_ahead

FILES = "https://ndownloader.figshare.com/files"
API = "https://api.figshare.com/v2/file/download"  # a second route to the same files
MD5 = {  # by file id, in the order of the slices
    3381290: "74b949ad33f042e6e103523091cd1428",
    3381296: "7e8a875500d2c8a346f270538e29890e",
    3381293: "8227bf6080cb71f15a88be8d25c79ae7",
    3381302: "b378a80d6174e5317d59eb28430c6652",
}
LABELS = {1: "meningioma", 2: "glioma", 3: "pituitary"}
ORIGINAL = re.compile(r"(^|/)(\d+\.mat|(brainTumorDataPublic[^/]*|figshare-\d+)\.zip)$", re.IGNORECASE)


def download(file: int, target: Path) -> None:
    try:
        download_zip(Remote(f"{FILES}/{file}", ("md5", MD5[file])), target)
    except DownloadError as error:
        log.warning("%s Trying Figshare's API instead.", error)
        download_zip(Remote(f"{API}/{file}", ("md5", MD5[file])), target)


def read(contents: Contents) -> Dataset | None:
    """The numbered .mat files and the zips of them. The conversion is kept in the cache."""
    originals = [contents.root / name for name in contents.others if ORIGINAL.search(name)]
    if contents.images or not originals:
        return None
    key = digest(*map(sha256, [Path(__file__), Path(pixels.__file__), *originals]))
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
    return pixels.to_eight_bits(image), mask > 0, label, re.sub(r"(?<=\d)[A-Za-z]$", "", patient)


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

    rows = list(tqdm(read_ahead(write_slice, range(len(slices))), "Converting", len(slices), disable=None))
    refuse("These are not intact Figshare slices. Download them again", sorted(broken))
    pd.DataFrame(rows, columns=COLUMNS).to_csv(folder / MANIFEST, index=False, lineterminator="\n")


SOURCE = Source(
    About(
        name="figshare",
        title="Figshare brain tumor dataset, version 8",
        credit="Jun Cheng, doi:10.6084/m9.figshare.1512427; masks drawn by that study's radiologists",
        licence="CC BY 4.0",
    ),
    page="https://doi.org/10.6084/m9.figshare.1512427.v8",
    size="880 MB",
    archives={f"figshare-{file}.zip": partial(download, file) for file in MD5},
    read=read,
    images={"": (1426, 708, 0, 930)},
    masks=3064,
    patients=209,
)
