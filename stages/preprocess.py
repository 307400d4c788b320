"""Decode every image once, into the store."""

from tumorbench import paths
from tumorbench.audit.masks import load_masks
from tumorbench.datasets.about import About
from tumorbench.datasets.bundle import open_bundle
from tumorbench.pipeline.stage import stage
from tumorbench.store.pack import pack
from tumorbench.store.store import Framing


@stage
def main(*, framing: Framing) -> None:
    dataset = open_bundle(paths.BUNDLE)
    pack(dataset, load_masks(paths.AUDIT), dataset.classes, framing, About.load(paths.ABOUT), paths.STORE)
