"""Small stores and runs with a planted truth."""

import numpy as np
import torch

from tumorbench.datasets.about import About
from tumorbench.settings.resolve import resolve
from tumorbench.splitting.split import Split, SplitSummary
from tumorbench.store.prepare import prepare, prepare_mask
from tumorbench.store.store import Framing, Square, Store, write_store
from tumorbench.training.job import Job, Sets
from tumorbench.training.train import train

CPU = torch.device("cpu")
CLASSES = ["glioma", "meningioma", "notumor"]
ABOUT = About(name="toy", title="Toy", credit="Tests", licence="MIT", synthetic=True)
SETS = Sets(np.arange(60), np.arange(60, 78), np.arange(96) // 2)
TEST = np.arange(78, 96)
SPLIT = Split(
    SplitSummary(
        kind="grouped", folds=1, grouped_validation=True, has_reference=False, fingerprint="f", caveats=[]
    ),
    labels=np.arange(96) % 3,
    groups=np.arange(96),
    patient_known=np.ones(96, bool),
    matched=np.zeros(96, bool),
    roles=np.array([["train"] * 60 + ["val"] * 18 + ["test"] * 18]),
)


def toy_square(label, random, size=64):
    """A grey disc. A glioma is a dark spot in it, and a meningioma a bright one."""
    y, x = np.mgrid[:size, :size] / size
    image = np.where((x - 0.5) ** 2 + (y - 0.5) ** 2 < 0.23, 120 + random.normal(0, 6, x.shape), 0)
    if label == "notumor":
        return Square(image.astype(np.uint8))
    cx, cy = random.uniform(0.3, 0.7, 2)
    mask = (x - cx) ** 2 + (y - cy) ** 2 < 0.012
    image[mask] = 30 if label == "glioma" else 240
    return Square(image.astype(np.uint8), mask)


def toy_store(folder, change=lambda row, square: square):
    random, labels = np.random.default_rng(0), CLASSES * 32
    squares = [change(row, toy_square(label, random)) for row, label in enumerate(labels)]
    write_store(folder, squares, labels, CLASSES, Framing(size=64, crop=True), ABOUT)
    return Store.load(folder)


def toy_scan(label, random):
    """Twelve slices on a wide canvas, and their masks. Three neighbours show the same lesion."""
    squares, start = [toy_square("notumor", random) for _ in range(12)], random.integers(10)
    squares[start : start + 3] = [toy_square(label, random)] * 3
    slices = np.stack([square.image for square in squares])
    slices[:, 1:4, 26:38] = 255  # so that framing keeps the grey levels
    masks = np.stack([np.zeros((64, 64), bool) if one.mask is None else one.mask for one in squares])
    return [np.pad(each, ((0, 0), (3, 9), (12, 4))) for each in (slices, masks)]


def toy_scans(folder, masks):
    random, labels, framing = np.random.default_rng(0), CLASSES * 32, Framing(size=64, crop=True)

    def framed(image, mask):
        square, box = prepare(image, framing)
        return Square(square, prepare_mask(mask, image.shape, box, 64) if masks else None)

    scans = [list(map(framed, *toy_scan(label, random))) for label in labels]
    write_store(folder, scans, labels, CLASSES, framing, ABOUT)
    return Store.load(folder)


def toy_run(model, **overrides):
    return resolve(
        model, "demo", **({"size": 32, "epochs": 2, "eval_every": 1, "batch_size": 12} | overrides)
    )


def trained(run, store, folder, seed=0):
    train(Job(run, seed, 0, SETS), store, CPU, folder / "work", folder / "checkpoint")
    return folder / "checkpoint"


def same_weights(a, b):
    first, second = a.state_dict(), b.state_dict()
    return first.keys() == second.keys() and all(torch.equal(first[k], second[k]) for k in first)
