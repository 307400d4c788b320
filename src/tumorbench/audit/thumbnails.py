"""What the audit keeps of each image, and the fine detail by which it compares two of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from tumorbench.arrays import Floats, Pixels, Rows, spaced
from tumorbench.datasets.dataset import Dataset
from tumorbench.datasets.scans import Slices

SIDE = 128
SCAN_SLICES = 32  # the most of one scan that are compared: about one every 4 mm


@dataclass(frozen=True)
class Thumbnails:
    """Every picture squashed to SIDE x SIDE, so that resizing and stretching change nothing."""

    pixels: Pixels  # [thumbnail, SIDE, SIDE]
    shapes: Rows  # [thumbnail, (height, width)], before squashing
    rows: Rows  # the image that each shows, counted through the datasets. A whole scan has several

    def __len__(self) -> int:
        return len(self.pixels)


def read_thumbnails(datasets: Sequence[Dataset]) -> Thumbnails:
    """Decode the datasets, one after another, into one stack."""
    most = sum(len(dataset) + (SCAN_SLICES - 1) * len(dataset.scans) for dataset in datasets)
    pixels, shapes = np.empty((most, SIDE, SIDE), np.uint8), []
    rows: list[int] = []

    def reduce(row: int, slices: Slices) -> list[tuple[Pixels, tuple[int, ...]]]:
        return [
            (shrink(image), image.shape) for image in slices.images[spaced(len(slices.images), SCAN_SLICES)]
        ]

    decoded = (each for dataset in datasets for each in dataset.decode(reduce, "Reading images"))
    for row, reduced in enumerate(decoded):
        for small, shape in reduced:
            pixels[len(rows)] = small
            shapes.append(shape)
            rows.append(row)
    return Thumbnails(pixels[: len(rows)], np.array(shapes, np.int64), np.array(rows, np.int64))


def shrink(image: Pixels) -> Pixels:
    if min(image.shape) >= 1.5 * SIDE:  # a median removes speckle, but would cost a small image its detail
        image = np.asarray(cv2.medianBlur(image, 3), np.uint8)
    method = cv2.INTER_AREA if min(image.shape) >= SIDE else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(image, (SIDE, SIDE), interpolation=method), np.uint8)


def resize(image: NDArray, width: int, height: int | None = None) -> Floats:
    size = (width, height or width)
    return np.asarray(cv2.resize(np.asarray(image, np.float32), size, interpolation=cv2.INTER_AREA))


def blur(image: NDArray, sigma: float) -> Floats:
    width = 2 * round(2.5 * sigma) + 1
    return np.asarray(cv2.GaussianBlur(np.asarray(image, np.float32), (width, width), sigma))


def detail(image: NDArray, sigma: float) -> Floats:
    """Structure about `sigma` pixels wide, with its contrast evened out. A blank image gives zeros.

    All heads look alike as a whole. Without the evening out, the bright rim of the scalp would
    outweigh the folds and vessels that tell one slice from another.
    """
    band = blur(image, sigma) - blur(image, 2 * sigma)
    power = band * band
    if power.mean() < 1e-4:
        return np.zeros_like(band)
    window = 2 * round(4 * sigma) + 1
    local = cv2.blur(power, (window, window))
    return band / np.sqrt(local + 0.1 * float(power.mean()))  # the floor keeps empty background quiet


def correlation(a: Floats, b: Floats) -> float:
    """The cosine between two detail images. It avoids BLAS, whose sums depend on the thread count."""
    norm = float((a * a).sum()) * float((b * b).sum())
    return float((a * b).sum()) / norm**0.5 if norm else 0.0
