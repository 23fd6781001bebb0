"""Closeness, with Wasserman and Faust's scaling for graphs that are not connected.

Without weights, 64 searches run at once, a bit each (Then et al. 2014). With weights, SciPy runs
them.

For each vertex, `seen` has a bit for each search that has reached it, `now` for those that do so at
the current distance, and `coming` at the next. `level` and `following` list the vertices that have
any bit in `now` and in `coming`. `reached` counts the searches, and `total` their distances.
"""

import numpy as np
from scipy.sparse.csgraph import dijkstra

from gstar import progress
from gstar.compiled import count_ones, kernel
from gstar.engine import per_snapshot
from gstar.engine.adjacency import arcs_of
from gstar.engine.chunk import Chunk
from gstar.engine.magnitudes import headroom
from gstar.engine.schedule import Plan, Task
from gstar.model.arrays import Floats, Ints, Longs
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
    for start in range(0, len(sources), 64):
        progress.check()
        if snapshot.weights is None:
            _search(snapshot.offsets, snapshot.others, sources[start : start + 64], reached, total)
        else:
            distances = dijkstra(snapshot.matrix(), indices=sources[start : start + 64])
            reached += np.isfinite(distances).sum(axis=0)
            total += distances.sum(axis=0, where=np.isfinite(distances))
    others = np.full(snapshot.size, len(sources))
    others[sources] -= 1
    reached[sources] -= 1
    scores = np.zeros(snapshot.size)
    with np.errstate(over="ignore"):  # the inverse of a distance under 1e-308 is infinite
        np.divide(reached**2, total * others, out=scores, where=total > 0)
    return np.ldexp(scores, shift)


@kernel
def _search(offsets: Longs, others: Ints, sources: Longs, reached: Floats, total: Floats) -> None:
    seen, now, coming = np.zeros_like(offsets), np.zeros_like(offsets), np.zeros_like(offsets)
    level, following = np.empty_like(offsets), np.empty_like(offsets)
    for bit, source in enumerate(sources):
        level[bit] = source
        now[source] = seen[source] = 1 << bit
    count = len(sources)
    distance = 0
    while count:
        found = 0
        for vertex in level[:count]:
            searches = now[vertex]
            now[vertex] = 0
            arrivals = count_ones(searches)
            reached[vertex] += arrivals
            total[vertex] += arrivals * distance
            for other in others[offsets[vertex] : offsets[vertex + 1]]:
                new = searches & ~seen[other]
                if new:
                    following[found] = other
                    found += coming[other] == 0
                    coming[other] |= new
                    seen[other] |= new
        level, following = following, level
        now, coming = coming, now
        count = found
        distance += 1
