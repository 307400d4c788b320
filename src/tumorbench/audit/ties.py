"""Join copies, neighbouring slices and patients into groups, across datasets and a reference."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import DisjointSet

from tumorbench.arrays import Rows
from tumorbench.audit.copies import Pair, find_copies
from tumorbench.audit.neighbours import find_neighbours
from tumorbench.audit.thumbnails import Thumbnails, read_thumbnails
from tumorbench.datasets.dataset import Dataset
from tumorbench.datasets.identity import merge_all


@dataclass(frozen=True)
class Ties:
    """Images are numbered through the datasets in turn, and then through the reference."""

    thumbnails: Thumbnails
    copies: list[Pair]
    neighbours: list[Pair]
    slice: Rows  # equal for copies
    patient: Rows  # equal for one person's ids; -1 where there is none
    group: Rows  # from 0, in order of first appearance


def find_ties(datasets: Sequence[Dataset], reference: Dataset | None, shared_ids: bool = True) -> Ties:
    """With `shared_ids`, an id is the same person in all `datasets`. The reference's ids are its own."""
    everything = [*datasets] if reference is None else [*datasets, reference]
    thumbnails = read_thumbnails(everything)
    copies = find_copies(thumbnails)
    registries = [0 if shared_ids else number for number in range(len(datasets))]
    patient = _number_patients(everything, [*registries, -1])

    people = DisjointSet(range(len(thumbnails)))
    first_row: dict[int, int] = {}
    for row, original in enumerate(copies.original.tolist()):
        people.merge(row, original)
        if patient[row] >= 0:
            people.merge(row, first_row.setdefault(patient[row], row))

    # The reference's ids are surer than a likeness, so no chain of neighbours may join two of its patients.
    known = {people[row] for row in range(sum(map(len, datasets)), len(patient)) if patient[row] >= 0}
    neighbours = []
    for pair in find_neighbours(thumbnails, copies):
        ends = {people[pair.a], people[pair.b]}
        if len(ends & known) < 2:
            neighbours.append(pair)
            people.merge(pair.a, pair.b)
            if ends & known:
                known.add(people[pair.a])
    group = pd.factorize(np.array([people[row] for row in range(len(thumbnails))]))[0]
    return Ties(thumbnails, copies.pairs, neighbours, copies.original, patient, group)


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
