"""BRISC's layout: class folders for one task, and masks of the same names under another."""

from pathlib import PurePosixPath

from tumorbench.data.dataset import Dataset
from tumorbench.data.folders import table_from_folders
from tumorbench.data.layout import Contents

IMAGES, MASKS = "classification_task/", "segmentation_task/"


def read(contents: Contents) -> Dataset | None:
    """None if this is some other layout. The segmentation task's images are repeats, and are left out."""
    top = next((name.partition(IMAGES)[0] for name in contents.images if IMAGES in name), None)
    if top is None or not all(name.startswith((top + IMAGES, top + MASKS)) for name in contents.images):
        return None
    names = [name.removeprefix(top) for name in contents.images]
    masks = {PurePosixPath(name).stem: name for name in names if name.startswith(MASKS) and "/masks/" in name}
    table = table_from_folders([name.removeprefix(IMAGES) for name in names if name.startswith(IMAGES)])
    table["path"] = IMAGES + table["path"]
    table["mask"] = [masks.get(PurePosixPath(name).stem, "") for name in table["path"]]
    return Dataset(contents.root / top if top else contents.root, table)
