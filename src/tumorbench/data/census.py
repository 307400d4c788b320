"""What each public dataset holds, to tell it from its other versions and from incomplete copies."""

from collections import Counter

from tumorbench.data.dataset import Dataset
from tumorbench.data.problems import log

CLASSES = ("glioma", "meningioma", "notumor", "pituitary")
IMAGES = {  # by split, in the order of CLASSES
    "kaggle": {"train": (1400, 1400, 1400, 1400), "test": (400, 400, 400, 400)},
    "mendeley": {"train": (3018, 2183, 1945, 2504), "test": (755, 546, 487, 626)},
    "figshare": {"": (1426, 708, 0, 930)},
    "brisc": {"train": (1147, 1329, 1067, 1457), "test": (254, 306, 140, 300)},
}
MASKS = {"figshare": 3064, "brisc": 4793}
PATIENTS = {"figshare": 209}


def differences(name: str, dataset: Dataset) -> list[str]:
    """Each way in which `dataset` is not the public dataset `name`."""
    table, splits = dataset.table, IMAGES[name]
    expected = Counter(
        {
            (split, label): count
            for split in splits
            for label, count in zip(CLASSES, splits[split], strict=True)
        }
    )
    # A dataset that was published without a split may come with the user's own.
    found = Counter(zip([""] * len(table) if "" in splits else table["split"], table["label"], strict=True))
    if name == "mendeley" and found != expected and _swapped(found) == expected:
        log.warning(
            "Mendeley's meningioma and pituitary test counts are swapped, as in one description of it."
        )
        found = expected

    counts = {
        f"{'/'.join(filter(None, key)) or 'unlabelled'} images": (found[key], expected[key])
        for key in sorted({*found, *expected})
    }
    if name in MASKS:
        counts["masks"] = int((table["mask"] != "").sum()), MASKS[name]
    if name in PATIENTS:
        counts["patients"] = len(set(table["patient"]) - {""}), PATIENTS[name]
    return [f"{what}: {has:,} instead of {due:,}" for what, (has, due) in counts.items() if has != due]


def _swapped(counts: Counter[tuple[str, str]]) -> Counter[tuple[str, str]]:
    one, other = ("test", "meningioma"), ("test", "pituitary")
    return Counter({**counts, one: counts[other], other: counts[one]})
