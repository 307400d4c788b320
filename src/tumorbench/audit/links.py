"""Restate the ties as links between a dataset's own rows, which join into exactly its groups."""

from collections.abc import Hashable

import pandas as pd
from scipy.cluster.hierarchy import DisjointSet

from tumorbench.audit.ties import Ties, trace

KINDS = ("copy", "neighbour", "patient")


def list_links(ties: Ties, count: int) -> pd.DataFrame:
    """Links among the first `count` images. Each copy, or slice of a patient, links to the first of them."""
    first: dict[int, int] = {}
    for row in range(count):
        first.setdefault(ties.slice[row], row)
    routes = trace(ties.copies, first.values())
    links = [(routes[row].b, row, "copy", routes[row].score) for row in range(count) if routes[row].b != row]
    for pair in ties.neighbours:
        a, b = first.get(ties.slice[pair.a]), first.get(ties.slice[pair.b])
        if a is not None and b is not None:
            links.append((min(a, b), max(a, b), "neighbour", pair.score))

    joined = DisjointSet(range(count))
    for a, b, _, _ in links:
        joined.merge(a, b)
    # First the rows that share an id, then any that are tied only through slices of the reference.
    by_id = [
        (("id", ties.patient[row]), row if row < count else first[ties.slice[row]])
        for row in range(len(ties.slice))
        if ties.patient[row] >= 0 and ties.slice[row] in first
    ]
    by_group = [(("group", ties.group[row]), row) for row in range(count)]
    hubs: dict[Hashable, int] = {}
    for key, row in by_id + by_group:
        hub = hubs.setdefault(key, row)
        if joined.merge(hub, row):
            links.append((min(hub, row), max(hub, row), "patient", 1.0))
    table = pd.DataFrame(links, columns=["a", "b", "kind", "score"])
    return table.sort_values(["a", "b"], ignore_index=True)
