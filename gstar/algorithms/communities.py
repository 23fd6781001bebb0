"""Leiden communities (Traag, Waltman and van Eck 2019) by igraph, chained through the history.

Each snapshot starts from its parent's communities, and an unchanged one keeps them. Vertices and
edges reach igraph in order of id, so that row order and layout play no part. A community takes the
id of the earlier one with which it shares most, unless another has a better claim to that.
"""

import random
import threading
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import igraph
import numpy as np

from gstar import progress
from gstar.engine import per_snapshot
from gstar.engine.chunk import Chunk, chunks
from gstar.engine.magnitudes import near_one
from gstar.engine.schedule import Plan, Task, VertexValues
from gstar.model.arrays import Floats, Ints, Longs
from gstar.model.matching import ends_of, keys_of, stable_order
from gstar.model.source import Source
from gstar.operations.outcomes import Stats

_RANDOM_STATE = threading.Lock()
"""igraph has one random number generator for the whole process."""


class _State(NamedTuple):
    order: Ints
    """The vertices, as ascending places among all ids."""
    labels: Longs
    next_label: int
    edges: tuple[Ints, Ints, Floats]


_START = _State(
    np.empty(0, np.int32), np.empty(0, np.int64), 0, (np.empty(0, np.int32),) * 2 + (np.empty(0),)
)


def plan(graph: Source, weight: str | None, resolution: float, seed: int) -> Plan:
    def states() -> Iterator[tuple[int, _State]]:
        table = graph.snapshots()
        numbers = table["snapshot"].to_numpy()
        known = set(numbers.tolist())
        kept = {0: _START}  # the states that a later snapshot starts from; 0 is no parent
        parents = {}
        head = 0
        for number, parent, main in table.select("snapshot", "parent", "main").iter_rows():
            parents[number] = parent if parent in known else head if main else 0
            head = number if main else head
        uses = Counter(parents.values())
        for piece in chunks(graph, numbers):
            chunk = Chunk(graph, piece)
            chunk.check_weights(weight, "communities")
            extract = per_snapshot.extractor(chunk, chunk.edges(weight))()
            for at, number in enumerate(piece.tolist()):
                progress.check()
                parent = parents[number]
                state = _following(kept[parent], extract(at), resolution, seed)
                uses[parent] -= 1
                kept = {n: s for n, s in {**kept, number: state}.items() if uses[n]}
                yield number, state

    chain = states()

    def prepare(chunk: Chunk) -> Task:
        def compute(positions: range, stats: Stats) -> Iterator[VertexValues]:
            for number, state in chain:  # also those on the way that are not selected
                stats.edges_scanned += len(state.edges[0])
                if number == chunk.numbers[positions.start]:
                    break
            codes = chunk.ids.in_order[state.order]
            rows = np.argsort(codes)
            yield VertexValues(positions, codes[rows], [state.labels[rows, None].astype(float)])

        return Task("chained", 1, lambda: compute, parallel=False)

    return Plan({"community": "group"}, prepare, chained=True)


def _following(
    before: _State, snapshot: per_snapshot.CsrGraph, resolution: float, seed: int
) -> _State:
    order = np.sort(snapshot.order)
    place = order.searchsorted(snapshot.order).astype(np.int32)
    ends = place[snapshot.sources], place[snapshot.others]
    low, high = np.minimum(*ends), np.maximum(*ends)
    weights = np.ones(len(low)) if snapshot.weights is None else snapshot.weights
    rows = stable_order(low, high, (ends[0] > ends[1]).astype(np.int32))
    edges = low[rows], high[rows], weights[rows]
    if np.array_equal(order, before.order) and all(
        np.array_equal(edges[at], before.edges[at]) for at in range(3)
    ):
        return before
    _, now, then = np.intersect1d(order, before.order, assume_unique=True, return_indices=True)
    start = np.arange(len(order)) + before.next_label
    start[now] = before.labels[then]
    found = np.arange(len(order))
    if weights.any():
        found = _leiden(edges, np.unique(start, return_inverse=True)[1], resolution, seed)
    labels = _inherited(found[now], before.labels[then], int(found.max(initial=-1)) + 1)
    new = np.flatnonzero(labels < 0)
    labels[new] = before.next_label + np.arange(len(new))
    return _State(order, labels[found], before.next_label + len(new), edges)


def _leiden(edges: tuple[Ints, Ints, Floats], start: Longs, resolution: float, seed: int) -> Longs:
    low, high, weights = edges
    weights = near_one(weights)
    built = igraph.Graph(len(start), zip(low.tolist(), high.tolist(), strict=True))
    strength = np.bincount(low, weights, len(start)) + np.bincount(high, weights, len(start))
    with _RANDOM_STATE:
        igraph.set_random_number_generator(random.Random(seed))
        try:
            found = built.community_leiden(
                weights=None if (weights == 1).all() else weights.tolist(),
                resolution=resolution / strength.sum(),
                node_weights=strength.tolist(),
                initial_membership=start.tolist(),
            )
        finally:
            igraph.set_random_number_generator(random)
    return np.unique(found.membership, return_inverse=True)[1]


def _inherited(new: Longs, old: Longs, count: int) -> Longs:
    """For each new community, the earlier id that it keeps, or -1: each must be the other's
    best.
    """
    keys = keys_of(new.astype(np.int32), old.astype(np.int32))
    pairs, shared = np.unique(keys, return_counts=True)
    heirs, earlier = ends_of(pairs[np.argsort(-shared, kind="stable")])
    mutual = np.intersect1d(
        np.unique(heirs, return_index=True)[1], np.unique(earlier, return_index=True)[1]
    )
    labels = np.full(count, -1)
    labels[heirs[mutual]] = earlier[mutual]
    return labels
