"""Link slices that are evidently from one scan.

Slices of a scan share a frame, so their fine detail lines up as they are. Two people's does not, unless
a collection is very uniform, so a pair must also stand out from each slice's other lookalikes.
"""

import cv2
import numpy as np

from tumorbench.arrays import Floats, Rows
from tumorbench.audit import align
from tumorbench.audit.copies import Copies, Pair
from tumorbench.audit.search import nearest, quantise
from tumorbench.audit.thumbnails import SIDE, Thumbnails, detail, resize

LOOKALIKES = 16  # compared with each slice; the least alike of them shows what chance can do
MIN_SCORE = 0.5  # correlation of detail
MIN_LEAD = 0.42  # the share of the way from chance to a perfect score
MIN_ALIGNED_SCORE = 0.8  # for a pair that had to be aligned, which flatters it


def find_neighbours(thumbnails: Thumbnails, copies: Copies) -> list[Pair]:
    """Pairs of neighbouring slices, best first, with at most one pair for two sets of copies."""
    rows = np.unique(copies.original)
    others, poses = _lookalikes(thumbnails, rows)
    scores = _scores(thumbnails, rows, others, poses)
    chance = np.zeros(len(thumbnails))
    if others.shape[1] > 3:  # with fewer, all of them may well be from this scan
        chance[rows] = scores.min(axis=1).clip(0)
    candidates = [pair for pair in copies.near_misses if pair.score >= MIN_ALIGNED_SCORE]
    for at, rank in zip(*np.nonzero(scores >= MIN_SCORE), strict=True):
        a, b = int(rows[at]), int(rows[others[at, rank]])
        transform = np.linalg.inv(align.turn_transform(poses[at, rank]))
        candidates.append(Pair(a, b, float(scores[at, rank]), transform))

    best: dict[frozenset[int], Pair] = {}
    for pair in sorted(candidates, key=lambda pair: (-pair.score, pair.a, pair.b)):
        ends = copies.original[[pair.a, pair.b]]
        floor = chance[ends].max()
        if ends[0] != ends[1] and pair.score - floor >= MIN_LEAD * (1 - floor):
            best.setdefault(frozenset(ends.tolist()), pair)
    return list(best.values())


def _lookalikes(thumbnails: Thumbnails, rows: Rows) -> tuple[Rows, Rows]:
    """For each of `rows`, the places in `rows` of those most like it, and its pose when it is."""
    size = 20
    spectra = np.empty((len(rows), size, size), np.float32)
    for at, row in enumerate(rows):
        spectra[at] = cv2.dct(detail(resize(thumbnails.pixels[row], 48), 0.7))[:size, :size]
    vectors = quantise(spectra.reshape(len(rows), size * size))
    count = min(LOOKALIKES + 1, len(rows))
    odd = np.float32(-1) ** np.arange(size, dtype=np.float32)  # a flip negates the odd cosines
    found = []
    for pose in range(8):
        flipped = spectra * (odd if pose & 1 else 1) * (odd[:, None] if pose & 2 else 1)
        posed = flipped.swapaxes(1, 2) if pose & 4 else flipped
        found.append(nearest(quantise(posed.reshape(vectors.shape)), vectors, count))
    cosines, hits = (np.concatenate(part, axis=1) for part in zip(*found, strict=True))

    others, poses = np.empty((2, len(rows), count - 1), np.int64)
    for at in range(len(rows)):
        order = np.argsort(-cosines[at], kind="stable")
        order = order[hits[at, order] != at]
        first = np.sort(np.unique(hits[at, order], return_index=True)[1])
        chosen = np.resize(order[first], count - 1)
        others[at], poses[at] = hits[at, chosen], chosen // count
    return others, poses


def _scores(thumbnails: Thumbnails, rows: Rows, others: Rows, poses: Rows) -> Floats:
    details = np.empty((len(rows), SIDE, SIDE), np.int8)  # a quarter of the memory, and exact sums
    norms = np.empty(len(rows))
    for at, row in enumerate(rows):
        details[at] = np.rint(12 * detail(thumbnails.pixels[row], 1))
        norms[at] = max(np.square(details[at], dtype=np.int32).sum(), 1) ** 0.5
    products = np.empty(others.shape)
    for at in range(len(rows)):
        for pose in np.unique(poses[at]):
            posed = align.turn(details[at], pose).astype(np.float32).ravel()
            ranks = poses[at] == pose
            products[at, ranks] = details[others[at, ranks]].reshape(-1, SIDE * SIDE) @ posed
    return (products / norms[:, None] / norms[others]).astype(np.float32)
