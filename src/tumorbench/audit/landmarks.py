"""Propose pairs of images that share landmarks, however they were turned, mirrored, zoomed or cropped."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np

from tumorbench.arrays import Floats, Pixels, Rows
from tumorbench.audit.search import LENGTH, Vectors, nearest, quantise
from tumorbench.audit.thumbnails import SIDE, Thumbnails, blur, resize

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
    descriptors: Vectors  # [landmark, WIDTH]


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


def _describe(stack: Floats, level: Rows, at: Floats) -> Vectors:
    """Angular harmonics of rings round each point, turned and mirrored into a standard pose."""
    if not len(at):
        return np.empty((0, WIDTH), np.int16)
    height, width = stack.shape[1:]
    rings = RADII[:, None] * np.exp(2j * np.pi * np.arange(SPOKES) / SPOKES)
    offsets = SIGMAS[level, None] * rings.ravel()
    x = np.clip(at[:, :1] + offsets.real, 0, width - 1)
    y = np.clip(at[:, 1:] + offsets.imag, 0, height - 1) + height * level[:, None]
    samples = cv2.remap(
        stack.reshape(-1, width), x.astype(np.float32), y.astype(np.float32), cv2.INTER_LINEAR
    )
    samples -= samples.mean(axis=1, keepdims=True)
    waves = np.fft.rfft(samples.reshape(len(at), len(RADII), SPOKES))[:, :, :HARMONICS]
    heading = np.angle(waves[:, :, 1].sum(axis=1))
    waves = waves * np.exp(-1j * heading[:, None, None] * np.arange(HARMONICS))
    waves *= np.maximum(np.arange(HARMONICS), 0.5)  # the low harmonics are strong, and alike everywhere
    handedness = np.where(waves[:, :, 2].imag.sum(axis=1) < 0, -1, 1)[:, None, None]
    vectors = np.concatenate([waves.real, handedness * waves.imag[:, :, 1:]], axis=2).reshape(-1, WIDTH)
    return quantise(vectors)


def propose(thumbnails: Thumbnails, rows: Rows) -> Iterator[tuple[int, int, Floats, Floats]]:
    """Yield two of `rows` and the points that seem to correspond in them."""
    found = [find_landmarks(thumbnails.pixels[row], thumbnails.shapes[row]) for row in rows]
    for a, b in sorted(_likely_pairs(found)):
        yield int(rows[a]), int(rows[b]), *_correspond(found[a], found[b])


def _likely_pairs(found: list[Landmarks]) -> set[tuple[int, int]]:
    sizes = [len(each.points) for each in found]
    owner, starts = np.repeat(np.arange(len(found)), sizes), np.cumsum([0, *sizes])
    descriptors = np.concatenate([each.descriptors for each in found])
    cosines, hits = nearest(descriptors, descriptors, LOOKALIKES + 1)
    return {
        (min(image, partner), max(image, partner))
        for image, (start, end) in enumerate(pairwise(starts))
        for partner in _partners(image, owner[hits[start:end]], cosines[start:end])
    }


def _partners(image: int, owners: Rows, cosines: Floats) -> list[int]:
    """The images that hold most lookalikes of this one's landmarks, closer ones counting for more."""
    valid = (owners != image) & (cosines > 0)
    weights = (cosines - np.maximum(cosines[:, -1:], 0.8)).clip(0)[valid] + 0.01
    partners, inverse, shared = np.unique(owners[valid], return_inverse=True, return_counts=True)
    total = np.bincount(inverse, weights) * (shared >= MIN_SHARED)
    best = np.argsort(-total, kind="stable")[:PARTNERS]
    return [int(partners[each]) for each in best if total[each]]


def _correspond(a: Landmarks, b: Landmarks) -> tuple[Floats, Floats]:
    """The points whose descriptors are each other's closest."""
    cosines = a.descriptors.astype(np.float32) @ b.descriptors.astype(np.float32).T / LENGTH**2
    closest = cosines.argmax(axis=1)
    mutual = (cosines.argmax(axis=0)[closest] == np.arange(len(closest))) & (cosines.max(axis=1) > 0.75)
    return a.points[mutual], b.points[closest[mutual]]
