"""Find the images that show the same slice: plain copies cheaply, then edited ones by aligning them."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from tumorbench.arrays import Rows
from tumorbench.audit import align, landmarks
from tumorbench.audit.search import nearest, quantise
from tumorbench.audit.thumbnails import Thumbnails, correlation, detail, resize

PLAIN_COPY = 0.97  # correlation of detail under a flip or quarter turn alone
EDITED_COPY = 0.9  # the same after alignment


@dataclass(frozen=True)
class Pair:
    a: int
    b: int
    score: float
    transform: align.Transform  # from a to b


@dataclass(frozen=True)
class Copies:
    pairs: list[Pair]  # a forest, with one tree for each set of copies
    near_misses: list[Pair]  # aligned, but not alike enough to be copies
    original: Rows  # for every image, the member of its set that is least likely to have been edited


def find_copies(thumbnails: Thumbnails) -> Copies:
    sets = DisjointSet(range(len(thumbnails)))
    pairs = _plain_copies(thumbnails, sets)
    area = thumbnails.shapes.prod(axis=1)
    # Edits differ from one another, so a version that occurs often is probably the original.
    merit = [(sets.subset_size(row), area[row], -row) for row in range(len(thumbnails))]

    def originals() -> Rows:
        original = np.empty(len(thumbnails), np.int64)
        for members in sets.subsets():
            original[list(members)] = max(members, key=merit.__getitem__)
        return original

    # Best first, so that an edit attaches to its own slice and not to one that nearly equals it.
    near_misses = []
    for pair in sorted(_aligned(thumbnails, np.unique(originals())), key=lambda pair: -pair.score):
        if pair.score < EDITED_COPY:
            near_misses.append(pair)
        elif sets.merge(pair.a, pair.b):
            pairs.append(pair)
    return Copies(pairs, near_misses, originals())


def _aligned(thumbnails: Thumbnails, rows: Rows) -> Iterator[Pair]:
    for a, b, points_a, points_b in landmarks.propose(thumbnails, rows):
        first, second = thumbnails.pixels[a], thumbnails.pixels[b]
        rough = align.fit(points_a, points_b)
        if rough is not None and (transform := align.refine(first, second, rough)) is not None:
            yield Pair(a, b, align.agreement(first, second, transform), transform)


def _plain_copies(thumbnails: Thumbnails, sets: DisjointSet) -> list[Pair]:
    """Join images that differ by no more than encoding, size, brightness, a flip or a quarter turn."""
    spectra = np.empty((len(thumbnails), 16, 16), np.float32)
    for row, pixels in enumerate(thumbnails.pixels):
        spectra[row] = cv2.dct(detail(resize(pixels, 32), 0.7))[:16, :16]
    # A flip changes only the signs of a cosine transform, and a quarter turn also transposes it.
    upper = np.triu_indices(16)
    signatures = quantise((np.abs(spectra) + np.abs(spectra).swapaxes(1, 2))[:, *upper])
    cosines, hits = nearest(signatures, signatures, 8)
    queries, ranks = np.nonzero(cosines > 0.98)
    pairs = []
    for each in np.argsort(-cosines[queries, ranks], kind="stable"):
        a, b = int(queries[each]), int(hits[queries[each], ranks[each]])
        if sets.connected(a, b):
            continue
        first, second = thumbnails.pixels[a], thumbnails.pixels[b]
        small_a, small_b = resize(first, 32), resize(second, 32)
        pose = int(np.argmax([(small_a * align.turn(small_b, pose)).sum() for pose in range(8)]))
        score = correlation(detail(first, 1), align.turn(detail(second, 1), pose))
        if score >= PLAIN_COPY:
            sets.merge(a, b)
            pairs.append(Pair(a, b, score, align.turn_transform(pose)))
    return pairs
