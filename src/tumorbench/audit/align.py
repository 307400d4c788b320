"""Lay one thumbnail over another, and score how well their detail agrees.

A transform is a 3 x 3 affine matrix that takes a point (x, y, 1) of one image to the same point of
another. Both frames run from 0 to 1 each way, so it holds at any resolution.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from tumorbench.arrays import Floats, Pixels
from tumorbench.audit.thumbnails import SIDE, correlation, detail, resize

Transform = NDArray[np.floating]
MAX_ZOOM = 2.5
MIN_EVIDENCE = 0.04 * SIDE**2  # pixels of detail in the overlap; any two small blobs can be made to agree


def turn(image: NDArray, pose: int) -> NDArray:
    """One of the eight flips and quarter turns, applied to the last two axes."""
    image = image[..., :: -1 if pose & 2 else 1, :: -1 if pose & 1 else 1]
    return image.swapaxes(-1, -2) if pose & 4 else image


def turn_transform(pose: int) -> Transform:
    """From `turn(image, pose)` to `image`."""
    across, down = pose & 1, pose >> 1 & 1
    flip = np.array([[1.0 - 2 * across, 0, across], [0, 1 - 2 * down, down], [0, 0, 1]])
    return flip[:, [1, 0, 2]] if pose & 4 else flip


def _to_pixels(width: int, height: int) -> Transform:
    return np.array([[width, 0, -0.5], [0, height, -0.5], [0, 0, 1]])


def _from_pixels(matrix: NDArray, side: int) -> Transform:
    grid = _to_pixels(side, side)
    return np.linalg.inv(grid) @ np.vstack([matrix, [0, 0, 1]]) @ grid


def warp(image: NDArray, transform: Transform, side: int, border: int = cv2.BORDER_CONSTANT) -> NDArray:
    """Draw `image` in another frame, `side` pixels square. `transform` goes from that frame to `image`."""
    matrix = _to_pixels(image.shape[1], image.shape[0]) @ transform @ np.linalg.inv(_to_pixels(side, side))
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, matrix[:2], (side, side), flags=flags, borderMode=border)


def _plausible(transform: Transform) -> bool:
    if not np.isfinite(transform).all():
        return False
    most, least = np.linalg.svd(transform[:2, :2], compute_uv=False)
    return bool(least > 1 / MAX_ZOOM and most < MAX_ZOOM)


def fit(a: Floats, b: Floats) -> Transform | None:
    """The transform that takes most of the thumbnail points `a` to their counterparts `b`."""
    if len(a) < 4:
        return None
    matrix, inliers = cv2.estimateAffine2D(a, b, ransacReprojThreshold=2, maxIters=300, refineIters=3)
    if matrix is None or inliers.sum() < 5:
        return None
    transform = _from_pixels(matrix, SIDE)
    return transform if _plausible(transform) else None


def _covered(transform: Transform, side: int) -> NDArray[np.bool_]:
    """Where the other image reaches, less a margin, since a cut edge looks like detail."""
    inner = np.zeros((SIDE, SIDE), np.uint8)
    inner[4:-4, 4:-4] = 255
    return (warp(inner, transform, side) > 127) & (warp(inner, np.eye(3), side) > 127)


def refine(a: Pixels, b: Pixels, transform: Transform) -> Transform | None:
    """Improve a rough transform from `a` to `b` by their pixels. None if they do not settle on one."""
    side = SIDE // 2
    fixed = detail(resize(a, side), 1)
    moving = detail(resize(warp(b, transform, SIDE, cv2.BORDER_REPLICATE), side), 1)
    covered = _covered(transform, side)
    if correlation(fixed * covered, moving * covered) < 0.4:
        return None
    stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 2e-3)
    start = np.eye(2, 3, dtype=np.float32)
    try:
        _, step = cv2.findTransformECC(
            fixed, moving, start, cv2.MOTION_AFFINE, stop, covered.astype(np.uint8), 1
        )
    except cv2.error:  # OpenCV's way of saying that the images drifted apart
        return None
    refined = transform @ _from_pixels(step, side)
    return refined if _plausible(refined) else None


def agreement(a: Pixels, b: Pixels, transform: Transform) -> float:
    """The correlation of fine detail where the images overlap, whatever was done to their grey levels."""
    if abs(np.linalg.det(transform)) < 1:  # compare in the frame where the head is smaller
        a, b, transform = b, a, np.linalg.inv(transform)
    covered = _covered(transform, SIDE)
    if covered.mean() < 0.1:
        return 0.0
    b = warp(b, transform, SIDE, cv2.BORDER_REPLICATE)
    # Clipped grey levels cannot be brought back, so give both images the tones of the poorer one.
    if _entropy(a[covered]) < _entropy(b[covered]):
        a, b = b, a
    counts = np.bincount(a[covered], minlength=256)
    totals = np.concatenate([[0], np.cumsum(np.sort(b[covered], kind="stable"), dtype=np.float64)])
    ends = np.cumsum(counts)
    tones = (totals[ends] - totals[ends - counts]) / np.maximum(counts, 1)
    tones = np.interp(np.arange(256), np.flatnonzero(counts), tones[counts > 0]).astype(np.float32)
    first, second = detail(tones[a], 1) * covered, detail(b, 1) * covered
    return correlation(first, second) if np.square(second).sum() >= MIN_EVIDENCE else 0.0


def _entropy(levels: Pixels) -> float:
    counts = np.bincount(levels)
    shares = counts[counts > 0] / len(levels)
    return float(-(shares * np.log(shares)).sum())
