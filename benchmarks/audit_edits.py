"""Plant seeded edits of real slices, and count how many the audit traces to the right one.

python benchmarks/audit_edits.py data/figshare-256

Every edit is made from a slice of its own, so none can be found by way of an easier one.
"""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from tumorbench.audit.run import audit
from tumorbench.datasets.dataset import COLUMNS, Dataset
from tumorbench.datasets.layout import open_dataset

Layers = np.ndarray  # [height, width, (image, mask)], float32
Random = np.random.Generator
Edit = Callable[[Layers, Random], Layers]


def warp(layers: Layers, angle: float = 0, zoom: float = 1, shift: np.ndarray | float = 0) -> Layers:
    size = layers.shape[1::-1]
    matrix = cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), angle, zoom)
    matrix[:, 2] += shift * np.array(size)
    return cv2.warpAffine(layers, matrix, size)


def tone(layers: Layers, image: np.ndarray) -> Layers:
    return np.dstack([image.clip(0, 255), layers[..., 1]]).astype(np.float32)


def crop(layers: Layers, rng: Random) -> Layers:
    top, bottom, left, right = (rng.uniform(0.02, 0.2, 4) * np.repeat(layers.shape[:2], 2)).astype(int)
    return layers[top:-bottom, left:-right]


def speckle(layers: Layers, rng: Random) -> Layers:
    draw = rng.random(layers.shape[:2])
    return tone(layers, np.where(draw < 0.01, 0, np.where(draw > 0.99, 255, layers[..., 0])))


def reencode(layers: Layers, rng: Random) -> Layers:
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(15, 50))]
    stored = cv2.imencode(".jpg", layers[..., 0].astype(np.uint8), quality)[1]
    return tone(layers, np.asarray(cv2.imdecode(stored, cv2.IMREAD_GRAYSCALE)))


def several(layers: Layers, rng: Random) -> Layers:
    layers = warp(layers[:, ::-1], rng.uniform(0, 360), rng.uniform(0.85, 1.15), rng.uniform(-0.08, 0.08, 2))
    return reencode(tone(layers, 0.7 * layers[..., 0] + rng.normal(0, 4, layers.shape[:2])), rng)


EDITS: dict[str, Edit] = {
    "mirrored": lambda x, rng: np.flip(x, int(rng.integers(2))),
    "re-encoded": reencode,
    "resized": lambda x, rng: cv2.resize(x, rng.integers(96, 400, 2).tolist(), interpolation=cv2.INTER_AREA),
    "rotated": lambda x, rng: warp(x, angle=rng.uniform(0, 360)),
    "shifted": lambda x, rng: warp(x, shift=rng.uniform(-0.2, 0.2, 2)),
    "zoomed": lambda x, rng: warp(x, zoom=np.exp(rng.uniform(np.log(0.6), np.log(1.6)))),
    "cropped": crop,
    "darkened": lambda x, rng: tone(x, rng.uniform(0.4, 1) * (x[..., 0] - rng.uniform(0, 50))),
    "gamma": lambda x, rng: tone(x, 255 * (x[..., 0] / 255) ** (2 ** rng.uniform(-1, 1))),
    "noisy": lambda x, rng: tone(x, x[..., 0] + rng.normal(0, rng.uniform(5, 20), x.shape[:2])),
    "speckled": speckle,
    "blurred": lambda x, rng: tone(x, cv2.GaussianBlur(x[..., 0], (0, 0), rng.uniform(1, 2.5))),
    "several": several,
}


def plant(source: Dataset, folder: Path, each: int, seed: int) -> tuple[Dataset, pd.DataFrame]:
    rng = np.random.default_rng(seed)
    rows, masked = [], np.flatnonzero(source.table["mask"] != "")
    for number, row in enumerate(rng.permutation(masked)[: each * len(EDITS)]):
        name = list(EDITS)[number % len(EDITS)]
        layers = EDITS[name](np.dstack([source.image(row), source.mask(row)]).astype(np.float32), rng)
        cv2.imwrite(str(folder / f"{number}.png"), layers[..., 0].round().astype(np.uint8))
        rows.append((f"{number}.png", source.table["label"].iat[row], name, row, layers[..., 1] >= 0.5))
    truth = pd.DataFrame(rows, columns=["path", "label", "edit", "original", "truth"])
    return Dataset(folder, truth.reindex(columns=COLUMNS, fill_value="")), truth


def dice(found: np.ndarray, truth: np.ndarray) -> float:
    found = cv2.resize(found.astype(np.float32), truth.shape[::-1]) >= 0.5
    return 2 * (found & truth).sum() / max(found.sum() + truth.sum(), 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="a dataset with masks and patient ids")
    parser.add_argument("--each", type=int, default=100, help="copies for each kind of edit")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    source = open_dataset(args.source)
    with tempfile.TemporaryDirectory() as folder:
        dataset, truth = plant(source, Path(folder), args.each, args.seed)
        result = audit(dataset, source)
    matched = result.matches.set_index("row")["reference_row"].reindex(truth.index)
    truth["right"] = matched == truth["original"]
    truth["wrong"] = matched.notna() & ~truth["right"]
    truth["dice"] = pd.Series({row: dice(mask, truth["truth"][row]) for row, mask in result.masks.items()})
    table = truth.groupby("edit", sort=False).agg(
        right=("right", "mean"), wrong=("wrong", "sum"), dice=("dice", "mean"), lowest=("dice", "min")
    )
    print(table.round(3).to_string())


if __name__ == "__main__":
    main()
