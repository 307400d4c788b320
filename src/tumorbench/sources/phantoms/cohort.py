"""A synthetic dataset with the faults of the public ones, and the truth about those faults."""

from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageOps

from tumorbench.datasets.dataset import COLUMNS, Dataset
from tumorbench.sources.phantoms.head import Head

CLASSES = ("glioma", "meningioma", "notumor", "pituitary")
DEPTHS = (-1.0, -1 / 3, 1 / 3, 1.0)
EDITS = ("exact", "reencoded", "mirrored", "rotated")

# Patients are dealt out in turn. One in six is held out; another one in six has a slice on each side.
SPLITS = (
    ("train", "train", "train", "train"),
    ("test", "test", "test", "test"),
    ("train", "test", "train", "train"),
    *[("train", "train", "train", "train")] * 3,
)


def generate(folder: Path, patients_per_class: int = 48, size: int = 128, seed: int = 0) -> Dataset:
    """Write images, masks, `manifest.csv` and `planted.csv` into `folder`.

    Each class has one copy of a training image for each of EDITS, in the test set and with neither patient
    nor mask. `planted.csv` gives each one's `path`, `original`, `edit`, `patient`, and `angle` in degrees
    anticlockwise about the picture's centre. Tumour-free slices have no mask.
    """
    for name in ("images", "masks"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    rows: list[dict[str, str]] = []
    for index, label in enumerate(CLASSES):
        for number in range(patients_per_class):
            head = Head(label, size, np.random.default_rng([seed, index, number]))
            patient = f"P{index * patients_per_class + number + 1:03d}"
            for depth, split in zip(DEPTHS, SPLITS[number % len(SPLITS)], strict=True):
                image, lesion = head.slice(depth)
                name = f"{len(rows) + 1:04d}.png"
                path, mask = f"images/{name}", f"masks/{name}" if lesion.any() else ""
                Image.fromarray(image).save(folder / path, compress_level=1)
                if mask:
                    Image.fromarray(lesion.astype(np.uint8) * 255).save(folder / mask)
                rows.append({"path": path, "label": label, "patient": patient, "mask": mask, "split": split})

    originals = pd.DataFrame(rows, columns=COLUMNS)
    planted = _plant_copies(folder, originals, np.random.default_rng(seed))
    copies = planted[["path", "label"]].assign(patient="", mask="", split="test")
    table = pd.concat([originals, copies], ignore_index=True)
    planted.to_csv(folder / "planted.csv", index=False, lineterminator="\n")
    table.to_csv(folder / "manifest.csv", index=False, lineterminator="\n")
    return Dataset(folder, table)


def _plant_copies(folder: Path, table: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Copy slices of patients who are otherwise only in training, so that each copy is a leak of its own."""
    tested = table.loc[table["split"] == "test", "patient"]
    candidates = table[~table["patient"].isin(tested)].groupby("patient").nth(1)
    planted: list[tuple[str, str, str, str, str, int]] = []
    for label in CLASSES:
        of_class = candidates[candidates["label"] == label]
        for edit, original, patient in zip(EDITS, of_class["path"], of_class["patient"], strict=False):
            path = f"images/{len(table) + len(planted) + 1:04d}.{'jpg' if edit == 'reencoded' else 'png'}"
            angle = int(rng.choice([-1, 1]) * rng.integers(10, 35)) if edit == "rotated" else 0
            _copy(folder / original, folder / path, edit, angle)
            planted.append((path, original, edit, label, patient, angle))
    return pd.DataFrame(planted, columns=["path", "original", "edit", "label", "patient", "angle"])


def _copy(original: Path, target: Path, edit: str, angle: int) -> None:
    with Image.open(original) as image:
        if edit == "exact":
            target.write_bytes(original.read_bytes())
        elif edit == "reencoded":
            image.save(target, quality=80)
        elif edit == "mirrored":
            ImageOps.mirror(image).save(target)
        else:
            image.rotate(angle, Image.Resampling.BICUBIC).save(target)
