"""A study's store and split, with its corrections applied."""

from pathlib import Path

from tumorbench import paths
from tumorbench.splitting.split import Split
from tumorbench.store.corrections import Corrections
from tumorbench.store.store import Store


def load_corrected(file: Path = paths.CORRECTIONS) -> tuple[Store, Split]:
    corrections = Corrections.load(file)
    return Store.load(paths.STORE, corrections), Split.load(paths.SPLIT).corrected(corrections)
