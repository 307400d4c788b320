"""Decode every image once, into the packed store."""

import shutil

from stages.common import ARTIFACTS, plan, stage
from stages.datasets import fetched
from tumorbench.audit.masks import load_masks
from tumorbench.data.pack import pack
from tumorbench.files import read_json
from tumorbench.settings.run import Framing


@stage
def main() -> None:
    dataset, out = fetched(), ARTIFACTS / "store"
    about = read_json(ARTIFACTS / "data" / "about.json")
    shutil.rmtree(out, ignore_errors=True)
    pack(dataset, load_masks(ARTIFACTS / "audit"), dataset.classes, Framing(**plan("preprocess")), about, out)
