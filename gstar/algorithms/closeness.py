"""Closeness, with Wasserman and Faust's scaling for graphs that are not connected.

Without weights, 64 searches run at once. With weights, SciPy runs them. At each vertex, `reached`
counts the searches that get there, and `total` their distances.
"""

import numpy as np
from scipy.sparse.csgraph import dijkstra

from gstar import progress
from gstar.algorithms.searches import WIDTH, search
from gstar.engine import per_snapshot
from gstar.engine.adjacency import arcs_of
from gstar.engine.chunk import Chunk
from gstar.engine.magnitudes import headroom
from gstar.engine.schedule import Plan, Task
from gstar.model.arrays import Floats, Longs
from gstar.model.source import Source


def plan(graph: Source, weight: str | None, samples: int | None, seed: int) -> Plan:
    def prepare(chunk: Chunk) -> Task:
        chunk.check_weights(weight, "closeness")

        def solve(snapshot: per_snapshot.CsrGraph) -> list[Floats]:
            return [_closeness(snapshot, per_snapshot.sample(snapshot, chunk, samples, seed))]

        return per_snapshot.task(chunk, arcs_of(chunk.edges(weight), chunk.directed), solve)

    return Plan({"closeness": "float"}, prepare)


def _closeness(snapshot: per_snapshot.CsrGraph, sources: Longs) -> Floats:
    reached, total = np.zeros((2, snapshot.size))
    shift = 0
    if snapshot.weights is not None:
        shift = min(headroom(snapshot.weights), 0)
        snapshot = snapshot._replace(weights=np.ldexp(snapshot.weights, shift))
    for start in range(0, len(sources), WIDTH):
        progress.check()
        some = sources[start : start + WIDTH]
        if snapshot.weights is None:
            search(snapshot.offsets, snapshot.others, some, reached, total)
        else:
            distances = dijkstra(snapshot.matrix(), indices=some)
            reached += np.isfinite(distances).sum(axis=0)
            total += distances.sum(axis=0, where=np.isfinite(distances))
    others = np.full(snapshot.size, len(sources))
    others[sources] -= 1
    reached[sources] -= 1
    scores = np.zeros(snapshot.size)
    with np.errstate(over="ignore"):  # the inverse of a distance under 1e-308 is infinite
        np.divide(reached**2, total * others, out=scores, where=total > 0)
    return np.ldexp(scores, shift)
