"""Propose pairs of images that share landmarks, however they were turned, mirrored, zoomed or cropped."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from tumorbench.audit.search import Index
from tumorbench.audit.thumbnails import SIDE, Floats, Rows, Thumbnails, blur, resize
from tumorbench.data.images import Pixels

LANDMARKS = 48  # per view of an image
SIGMAS = 1.4 * 2 ** (np.arange(8) / 3)
RADII = np.array([1.0, 2.0, 3.2, 4.6, 6.2])  # of the rings that describe a landmark, in sigmas
SPOKES = 16
HARMONICS = 5
WIDTH = len(RADII) * (2 * HARMONICS - 1)
LOOKALIKES = 8  # fetched per landmark
MIN_SHARED = 3  # landmarks; an affine map needs three
PARTNERS = 4  # proposed per image


@dataclass(frozen=True)
class Landmarks:
    points: Floats  # [landmark, (x, y)] on the thumbnail
    descriptors: Floats  # [landmark, WIDTH], of unit length


def find_landmarks(pixels: Pixels, shape: Rows) -> Landmarks:
    """A non-square image may be a stretched copy or a crop, so it is also viewed in its own proportions."""
    views = [pixels.astype(np.float32)]
    if max(shape) > 1.1 * min(shape):
        height, width = np.maximum(SIDE * shape // max(shape), SIDE // 4)
        views.append(resize(pixels, int(width), int(height)))
    points, descriptors = [], []
    for view in views:
        stack = np.stack([blur(view, sigma) for sigma in SIGMAS])
        level, at = _blobs(stack)
        points.append((at + 0.5) * SIDE / view.shape[::-1] - 0.5)
        descriptors.append(_describe(stack, level, at))
    return Landmarks(np.concatenate(points).astype(np.float32), np.concatenate(descriptors))


def _blobs(stack: Floats) -> tuple[Rows, Floats]:
    """The scale and position of the strongest peaks of the difference of Gaussians."""
    response = np.abs(stack[1:] - stack[:-1])
    around = np.stack([cv2.dilate(layer, np.ones((3, 3), np.uint8)) for layer in response])
    peak = (response >= around) & (response > 0.02)
    peak[1:] &= response[1:] > 0.9 * around[:-1]
    peak[:-1] &= response[:-1] > 0.9 * around[1:]
    peak[:, :3] = peak[:, -3:] = peak[:, :, :3] = peak[:, :, -3:] = False
    level, y, x = np.unravel_index(np.flatnonzero(peak), peak.shape)

    def near(down: int, right: int) -> Floats:
        return response[level, y + down, x + right]

    xx = near(0, 1) + near(0, -1) - 2 * near(0, 0)
    yy = near(1, 0) + near(-1, 0) - 2 * near(0, 0)
    xy = (near(1, 1) + near(-1, -1) - near(1, -1) - near(-1, 1)) / 4
    # A peak on a ridge, such as the scalp, slides along it; the weaker curvature says how firmly it sits.
    firmness = (-(xx + yy) / 2 - np.hypot((xx - yy) / 2, xy)) * SIGMAS[level] ** 2
    offset = np.stack([near(0, 1) - near(0, -1), near(1, 0) - near(-1, 0)], 1) / (
        2 * np.maximum(-np.stack([xx, yy], 1), 1e-6)
    )
    best = np.argsort(-firmness, kind="stable")[:LANDMARKS]
    best = best[firmness[best] > 0]
    return level[best], (np.stack([x, y], 1) + offset)[best]


def _describe(stack: Floats, level: Rows, at: Floats) -> Floats:
    """Angular harmonics of rings round each point, turned and mirrored into a standard pose."""
    if not len(at):
        return np.empty((0, WIDTH), np.float32)
    height, width = stack.shape[1:]
    rings = RADII[:, None] * np.exp(2j * np.pi * np.arange(SPOKES) / SPOKES)
    offsets = SIGMAS[level, None] * rings.ravel()
    x = np.clip(at[:, :1] + offsets.real, 0, width - 1)
    y = np.clip(at[:, 1:] + offsets.imag, 0, height - 1) + height * level[:, None]
    samples = cv2.remap(stack.reshape(-1, width), np.float32(x), np.float32(y), cv2.INTER_LINEAR)
    samples -= samples.mean(axis=1, keepdims=True)
    waves = np.fft.rfft(samples.reshape(len(at), len(RADII), SPOKES))[:, :, :HARMONICS]
    heading = np.angle(waves[:, :, 1].sum(axis=1))
    waves = waves * np.exp(-1j * heading[:, None, None] * np.arange(HARMONICS))
    waves *= np.maximum(np.arange(HARMONICS), 0.5)  # the low harmonics are strong, and alike everywhere
    handedness = np.where(waves[:, :, 2].imag.sum(axis=1) < 0, -1, 1)[:, None, None]
    vectors = np.concatenate([waves.real, handedness * waves.imag[:, :, 1:]], axis=2).reshape(-1, WIDTH)
    return (vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)).astype(np.float32)


def propose(thumbnails: Thumbnails, rows: Rows) -> Iterator[tuple[int, int, Floats, Floats]]:
    """Yield two of `rows` and the points that seem to correspond in them, likeliest pair first."""
    found = [find_landmarks(thumbnails.pixels[row], thumbnails.shapes[row]) for row in rows]
    sizes = [len(each.points) for each in found]
    if not sum(sizes):
        return
    owner, starts = np.repeat(np.arange(len(rows)), sizes), np.cumsum([0, *sizes])
    index = Index(np.concatenate([each.descriptors for each in found]))
    votes: dict[tuple[int, int], float] = {}
    for first in range(0, len(rows), 512):
        batch = range(first, min(first + 512, len(rows)))
        queries = np.concatenate([found[image].descriptors for image in batch])
        cosines, hits = index.nearest(queries, LOOKALIKES + 1)
        for image in batch:
            own = slice(starts[image] - starts[first], starts[image + 1] - starts[first])
            for partner, weight in _partners(image, owner[hits[own]], cosines[own]):
                pair = min(image, partner), max(image, partner)
                votes[pair] = max(weight, votes.get(pair, 0))
    for a, b in sorted(votes, key=lambda pair: (-votes[pair], pair)):
        yield int(rows[a]), int(rows[b]), *_correspond(found[a], found[b])


def _partners(image: int, owners: Rows, cosines: Floats) -> list[tuple[int, float]]:
    """The images that hold most lookalikes of this one's landmarks, closer ones counting for more."""
    valid = (owners != image) & (cosines > 0)
    weights = (cosines - np.maximum(cosines[:, -1:], 0.8)).clip(0)[valid] + 0.01
    partners, inverse, shared = np.unique(owners[valid], return_inverse=True, return_counts=True)
    total = np.bincount(inverse, weights) * (shared >= MIN_SHARED)
    best = np.argsort(-total, kind="stable")[:PARTNERS]
    return [(int(partners[each]), float(total[each])) for each in best if total[each]]


def _correspond(a: Landmarks, b: Landmarks) -> tuple[Floats, Floats]:
    """The points whose descriptors are each other's closest."""
    cosines = np.einsum("ik,jk->ij", a.descriptors, b.descriptors)
    closest = cosines.argmax(axis=1)
    mutual = (cosines.argmax(axis=0)[closest] == np.arange(len(closest))) & (cosines.max(axis=1) > 0.75)
    return a.points[mutual], b.points[closest[mutual]]
