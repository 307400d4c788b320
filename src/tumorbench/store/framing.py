"""Frame a grey image as the model's training images were. It needs only NumPy and OpenCV."""

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
Box = tuple[slice, slice]  # rows and columns of the original image
_SURVEY = 128  # the side of the thumbnail in which the head is found


def resize(image: Pixels, size: int) -> Pixels:
    method = cv2.INTER_AREA if min(image.shape) >= size else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(image, (size, size), interpolation=method), dtype=np.uint8)


def percentile(image: Pixels, share: float) -> float:
    """As `np.percentile`, from a histogram: sorting took a third of the framing, and holds Python's lock."""
    place = (image.size - 1) * (share / 100)
    ranks = cv2.calcHist([image], [0], None, [256], [0, 256]).cumsum()
    below, above = ranks.searchsorted([int(place), min(int(place) + 1, image.size - 1)], "right").tolist()
    return float(below + (above - below) * (place % 1))


def head_box(image: Pixels) -> Box:
    """The box around the head, without captions and specks. The whole image if there is no head."""
    small = resize(image, _SURVEY)
    tissue = (small > 0.12 * percentile(small, 99)).astype(np.uint8)
    opened = cv2.morphologyEx(tissue, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    parts, _ = cv2.connectedComponents(opened)
    if parts == 1:  # the background alone
        return slice(0, image.shape[0]), slice(0, image.shape[1])
    stats = np.array([[*cv2.boundingRect(opened), 1]])
    if parts > 2:  # measuring the parts takes as long as all the rest of the framing
        stats = cv2.connectedComponentsWithStats(opened)[2][1:]
    left, top, width, height, _ = stats[stats[:, 4] >= 0.05 * stats[:, 4].max()].T

    def span(start: int, stop: int, length: int) -> slice:
        return slice(max(start - 2, 0) * length // _SURVEY, -(-min(stop + 2, _SURVEY) * length // _SURVEY))

    return (
        span(int(top.min()), int((top + height).max()), image.shape[0]),
        span(int(left.min()), int((left + width).max()), image.shape[1]),
    )


def _stretch(image: Pixels, low: float, high: float) -> Pixels:
    levels = np.clip((np.arange(256) - low) * 255 / max(high - low, 1), 0, 255)
    return np.asarray(cv2.LUT(image, levels.round().astype(np.uint8)), dtype=np.uint8)


def frame(image: Pixels, size: int, crop: bool) -> tuple[Pixels, Box]:
    """A square, and the part of the image that it shows."""
    if not crop:
        return resize(image, size), (slice(0, image.shape[0]), slice(0, image.shape[1]))
    # Deeper files arrive scaled to their range. Doing the same here makes every bit depth agree.
    image = _stretch(image, *cv2.minMaxLoc(image)[:2])
    box = head_box(image)
    square = resize(image[box], size)
    return _stretch(square, 0, percentile(square[::2, ::2], 99.8)), box


def network_input(image: Pixels, framed_size: int, crop: bool, size: int) -> NDArray[np.float32]:
    """1 x size x size in 0..1. The square shrinks under a triangular filter, as in PyTorch's antialiasing."""
    if getattr(image, "dtype", None) != np.uint8 or image.ndim != 2:
        raise ValueError(
            "The image must be a 2-D array of uint8, as cv2.imread(path, cv2.IMREAD_GRAYSCALE) gives."
        )
    square, scale = frame(image, framed_size, crop)[0], framed_size / size
    distances = np.arange(framed_size) + 0.5 - scale * (np.arange(size)[:, None] + 0.5)
    weights = (1 - np.abs(distances) / scale).clip(min=0)
    weights /= weights.sum(axis=1, keepdims=True)
    return np.asarray(weights @ square @ weights.T / 255, np.float32)[None]
