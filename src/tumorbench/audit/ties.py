"""Join copies, neighbouring slices and patients into groups, across datasets and a reference."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import DisjointSet

from tumorbench.arrays import Rows
from tumorbench.audit.copies import Pair, find_copies
from tumorbench.audit.neighbours import find_neighbours
from tumorbench.audit.thumbnails import Thumbnails, read_thumbnails
from tumorbench.datasets.dataset import Dataset
from tumorbench.datasets.identity import merge_all

ALIKE_SLICES = 1 / 3  # of a scan's, to link it to another. Among so many pairs, a few are alike by chance


@dataclass(frozen=True)
class Ties:
    """Images are numbered through the datasets in turn, and then through the reference."""

    shapes: Rows  # the height and width of each, or of its slices
    copies: list[Pair]
    neighbours: list[Pair]
    slice: Rows  # equal for copies
    patient: Rows  # equal for one person's ids; -1 where there is none
    group: Rows  # from 0, in order of first appearance


def find_ties(datasets: Sequence[Dataset], reference: Dataset | None, shared_ids: bool = True) -> Ties:
    """With `shared_ids`, an id is the same person in all `datasets`. The reference's ids are its own."""
    everything = [*datasets] if reference is None else [*datasets, reference]
    thumbnails = read_thumbnails(everything)
    found, is_scan = find_copies(thumbnails), np.concatenate([dataset.is_scan for dataset in everything])
    registries = [0 if shared_ids else number for number in range(len(datasets))]
    patient, rows = _number_patients(everything, [*registries, -1]), range(len(is_scan))

    # Two scans with a slice in common are copies. A picture that is a slice of a scan is its neighbour.
    people, pairs = DisjointSet(rows), list(_between_images(found.pairs, thumbnails))
    copies = [pair for pair in pairs if is_scan[pair.a] == is_scan[pair.b] and people.merge(pair.a, pair.b)]
    same_image = np.array([people[row] for row in rows])
    neighbours = [pair for pair in pairs if people.merge(pair.a, pair.b)]
    first_row: dict[int, int] = {}
    for row in np.flatnonzero(patient >= 0).tolist():
        people.merge(row, first_row.setdefault(patient[row], row))

    # The reference's ids are surer than a likeness, so no chain of neighbours may join two of its patients.
    known = {people[row] for row in rows[sum(map(len, datasets)) :] if patient[row] >= 0}
    for pair in _between_images(find_neighbours(thumbnails, found), thumbnails, ALIKE_SLICES):
        ends = {people[pair.a], people[pair.b]}
        if len(ends & known) < 2:
            neighbours.append(pair)
            people.merge(pair.a, pair.b)
            if ends & known:
                known.add(people[pair.a])
    group = pd.factorize(np.array([people[row] for row in rows]))[0]
    shapes = thumbnails.shapes[np.searchsorted(thumbnails.rows, rows)]
    return Ties(shapes, copies, neighbours, same_image, patient, group)


def _between_images(pairs: list[Pair], thumbnails: Thumbnails, share: float = 0) -> Iterator[Pair]:
    """Pairs of thumbnails as pairs of the images that they show, the first for any two.

    `share` of the slices of the image that has fewer must be among them.
    """
    by_images, sizes = defaultdict(list), np.bincount(thumbnails.rows)
    for pair in pairs:
        a, b = thumbnails.rows[[pair.a, pair.b]].tolist()
        if a != b:
            by_images[min(a, b), max(a, b)].append(replace(pair, a=a, b=b))
    return (found[0] for ends, found in by_images.items() if len(found) >= share * sizes[[*ends]].min())


def _number_patients(datasets: Sequence[Dataset], registries: list[int]) -> Rows:
    """Ids are compared only between datasets that have the same registry."""
    people, names = DisjointSet(), []
    for registry, dataset in zip(registries, datasets, strict=False):
        keys = {name: [(registry, key) for key in found] for name, found in dataset.id_keys().items()}
        for own in keys.values():
            merge_all(people, own)
        names += [keys[name][0] if name else None for name in dataset.table["patient"]]
    numbers: dict[object, int] = {}
    return np.array(
        [numbers.setdefault(people[name], len(numbers)) if name else -1 for name in names], np.int64
    )


def trace(copies: Sequence[Pair], sources: Iterable[int]) -> dict[int, Pair]:
    """For each source and each copy of one, the pair from it to its surest source.

    Transforms are composed along the chain of copies, and the score is that of the weakest step.
    """
    steps = defaultdict(list)
    for pair in copies:
        steps[pair.a].append((pair.b, pair.score, np.linalg.inv(pair.transform)))
        steps[pair.b].append((pair.a, pair.score, pair.transform))
    found = {row: Pair(row, row, 1.0, np.eye(3)) for row in sources}
    queue = [(-score, to, row, back) for row in found for to, score, back in steps[row]]
    heapq.heapify(queue)
    while queue:
        cost, row, via, transform = heapq.heappop(queue)
        if row not in found:
            last = found[via]
            found[row] = Pair(row, last.b, min(-cost, last.score), last.transform @ transform)
            for to, score, back in steps[row]:
                heapq.heappush(queue, (-score, to, row, back))
    return found
