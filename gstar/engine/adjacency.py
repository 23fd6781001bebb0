"""Edges grouped by vertex, each with its lifetime."""

from typing import NamedTuple

import numpy as np

from gstar.compiled import kernel, prefetch
from gstar.model.arrays import Floats, Ints, Longs
from gstar.model.grouping import offsets_of
from gstar.model.versions import Versions

NO_WEIGHTS = np.empty(0)


class Adjacency(NamedTuple):
    """The edges at vertex v are the rows from offsets[v] up to offsets[v + 1]."""

    offsets: Longs
    others: Ints
    first: Ints
    stop: Ints
    weights: Floats
    """Empty where every weight is 1."""


def arcs_of(
    edges: Versions, directed: bool, direction: str = "out", loops: bool = True
) -> Versions:
    """The edges, pointed the way that messages go: from `src` to `dst`.

    An edge that is followed in both directions gives two arcs, unless it is a self-loop.
    """
    backward = Versions(edges.dst, edges.src, edges.first, edges.stop, edges.weight)
    if directed and direction != "both":
        arcs = edges if direction == "out" else backward
        return arcs if loops else arcs[arcs.src != arcs.dst]
    proper = edges.src != edges.dst
    return Versions.concat([edges if loops else edges[proper], backward[proper]])


def group(by: Ints, others: Ints, rows: Versions, size: int) -> Adjacency:
    """The rows grouped by `by`, keeping their order within each group."""
    weights = NO_WEIGHTS if rows.weight is None else rows.weight
    arrays = (np.empty_like(column) for column in (others, rows.first, rows.stop, weights))
    grouped = Adjacency(offsets_of(by, size), *arrays)  # type: ignore[arg-type]
    _scatter(by, others, rows.first, rows.stop, weights, grouped.offsets.copy(), *grouped[1:])
    return grouped


@kernel
def _scatter(
    by: Ints,
    others: Ints,
    first: Ints,
    stop: Ints,
    weights: Floats,
    ends: Longs,
    new_others: Ints,
    new_first: Ints,
    new_stop: Ints,
    new_weights: Floats,
) -> None:
    for row, vertex in enumerate(by):
        coming = ends[by[min(row + 16, len(by) - 1)]]
        prefetch(new_others, coming)
        prefetch(new_first, coming)
        prefetch(new_stop, coming)
        prefetch(new_weights, coming)
        slot = ends[vertex]
        ends[vertex] += 1
        new_others[slot], new_first[slot], new_stop[slot] = others[row], first[row], stop[row]
        if len(weights):
            new_weights[slot] = weights[row]
