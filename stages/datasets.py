"""Open the study's dataset, or a second one that a setting names."""

from stages.common import ARTIFACTS
from stages.inputs import link, local_path
from tumorbench.data.dataset import Dataset
from tumorbench.data.layout import open_dataset
from tumorbench.data.sources import locate


def fetched() -> Dataset:
    return open_dataset(ARTIFACTS / "data" / "dataset.zip")


def named_by(setting: str, value: str) -> Dataset | None:
    path = local_path(setting, value)
    link(setting, path)
    return None if value == "none" else locate(str(path or value))
