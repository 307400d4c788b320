"""BRISC 2025: class folders for one task, and masks of the same names under another."""

from functools import partial
from pathlib import PurePosixPath

from tumorbench.datasets.about import About
from tumorbench.datasets.contents import Contents
from tumorbench.datasets.dataset import Dataset
from tumorbench.datasets.folders import table_from_folders
from tumorbench.sources.download import from_kaggle
from tumorbench.sources.source import Source

IMAGES, MASKS = "classification_task/", "segmentation_task/"


def read(contents: Contents) -> Dataset | None:
    """None if this is some other layout. The segmentation task's images are repeats, and are left out."""
    top = next((name.partition(IMAGES)[0] for name in contents.images if IMAGES in name), None)
    if top is None or not all(name.startswith((top + IMAGES, top + MASKS)) for name in contents.images):
        return None
    names = [name.removeprefix(top) for name in contents.images]
    masks = {PurePosixPath(name).stem: name for name in names if name.startswith(MASKS) and "/masks/" in name}
    scans = [name.removeprefix(IMAGES) for name in names if name.startswith(IMAGES)]
    table, _ = table_from_folders(scans, [""] * len(scans), "class")
    table["path"] = IMAGES + table["path"]
    table["mask"] = [masks.get(PurePosixPath(name).stem, "") for name in table["path"]]
    return Dataset(contents.root / top if top else contents.root, table)


SOURCE = Source(
    About(
        name="brisc",
        title="BRISC 2025, version 6",
        credit="The BRISC authors, kaggle.com/datasets/briscdataset/brisc2025",
        licence="CC BY 4.0",
    ),
    page="https://www.kaggle.com/datasets/briscdataset/brisc2025/versions/6",
    size="size unknown until the host answers",
    archives={"brisc-v6.zip": partial(from_kaggle, "briscdataset", "brisc2025", 6)},
    read=read,
    reference="figshare",
    images={"train": (1147, 1329, 1067, 1457), "test": (254, 306, 140, 300)},
    masks=4793,
)
