"""Decode every image once, into the store."""

from tumorbench import paths
from tumorbench.audit.masks import load_masks
from tumorbench.datasets.about import About
from tumorbench.datasets.layout import open_dataset
from tumorbench.pipeline.stage import stage
from tumorbench.store.pack import pack
from tumorbench.store.store import Framing


@stage
def main(*, framing: Framing) -> None:
    dataset = open_dataset(paths.BUNDLE)
    pack(dataset, load_masks(paths.AUDIT), dataset.classes, framing, About.load(paths.ABOUT), paths.STORE)
