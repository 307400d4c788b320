"""What a dataset's file has to say about it."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from tumorbench.datasets.about import About
from tumorbench.datasets.contents import Contents
from tumorbench.datasets.dataset import GROUP, Dataset

CLASSES = ("glioma", "meningioma", "notumor", "pituitary")


@dataclass(frozen=True)
class Source:
    about: About
    page: str = ""  # where a person downloads it
    size: str = ""  # of the download, in words
    archives: dict[str, Callable[[Path], object]] = field(default_factory=dict)  # cache name -> its writer
    read: Callable[[Contents], Dataset | None] = lambda _: None  # recognises the publisher's own layout
    reference: str = "none"  # where its patient ids and masks are looked up by default
    images: dict[str, tuple[int, ...]] = field(default_factory=dict)  # by split, in the order of `classes`
    classes: tuple[str, ...] = CLASSES
    masks: int = 0
    patients: int = 0
    also_published: dict[str, tuple[int, ...]] = field(default_factory=dict)  # other counts of a split

    def differences(self, dataset: Dataset) -> list[str]:
        """Each way in which `dataset` is not this one, to tell it from other versions and partial copies."""
        table = dataset.table
        # A dataset that was published without a split may come with the user's own, and any may be pinned.
        by_split = "" not in self.images and GROUP not in table
        found = Counter(zip(table["split"] if by_split else [""] * len(table), table["label"], strict=True))
        expected = self._counts(self.images, by_split)
        if not expected or found == self._counts(self.images | self.also_published, by_split):
            expected = found
        counts = {
            f"{'/'.join(filter(None, key)) or 'unlabelled'} images": (found[key], expected[key])
            for key in sorted({*found, *expected})
        }
        if self.masks:
            counts["masks"] = int((table["mask"] != "").sum()), self.masks
        if self.patients:
            counts["patients"] = len(set(table["patient"]) - {""}), self.patients
        return [f"{what}: {has:,} instead of {due:,}" for what, (has, due) in counts.items() if has != due]

    def _counts(self, images: dict[str, tuple[int, ...]], by_split: bool) -> Counter[tuple[str, str]]:
        counts = Counter[tuple[str, str]]()
        for split, row in images.items():
            for label, count in zip(self.classes, row, strict=True):
                counts[split if by_split else "", label] += count
        return counts
