"""The external test set, as it is stored."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tumorbench.arrays import Rows
from tumorbench.records import Record
from tumorbench.store.store import Store

SUMMARY, STORE, GROUPS, PATIENTS = "external.json", "store", "groups.npy", "patients.npy"


class ExternalSummary(Record):
    title: str
    credit: str
    licence: str
    images: int
    removed_overlap: int
    removed_other_class: int
    kept: int


@dataclass(frozen=True)
class External:
    summary: ExternalSummary
    store: Store | None  # None if no image was kept
    groups: Rows
    patients: Rows  # numbered, with -1 where unknown

    @classmethod
    def load(cls, folder: Path) -> "External | None":
        if not (summary := ExternalSummary.load_if_made(folder / SUMMARY)):
            return None
        store = Store.load(folder / STORE) if summary.kept else None
        return cls(summary, store, np.load(folder / GROUPS), np.load(folder / PATIENTS))
