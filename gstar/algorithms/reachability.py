"""Earliest arrival along paths that respect time: Dijkstra's method with time as the distance.

An edge alive from `first` to `stop` takes one who arrives at t < stop on at max(t, first).

Times are positions in a chunk, and `never`, one past the last, means not reached. `reached` carries
over from chunk to chunk: those vertices set out at 0, and get no second row. An entry of the heap
packs a time above a vertex, so that entries compare as plain integers.
"""

import heapq
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from gstar.compiled import inline, kernel
from gstar.engine.adjacency import arcs_of, group
from gstar.engine.batch import width_for
from gstar.engine.chunk import Chunk
from gstar.engine.schedule import Plan, Task, VertexValues
from gstar.model.arrays import Ints, Longs
from gstar.model.grouping import index_by
from gstar.model.ids import one_or_more
from gstar.model.source import Source
from gstar.operations.outcomes import Stats


def plan(graph: Source, source: int | str | Sequence[int | str]) -> Plan:
    sources = graph.ids().encode(one_or_more(source))
    reached = np.zeros(len(graph.ids()), np.bool_)

    def prepare(chunk: Chunk) -> Task:
        arcs = arcs_of(chunk.edges(), chunk.directed)
        never = len(chunk)
        arrival = np.where(reached[: chunk.size], 0, never).astype(np.int32)
        starts = chunk.vertices[np.isin(chunk.vertices.src, sources)]
        np.minimum.at(arrival, starts.src, starts.first)
        scanned = _arrive(*group(arcs.src, arcs.dst, arcs, chunk.size)[:4], arrival, never)
        arrival[reached[: chunk.size]] = never
        offsets, codes = index_by(arrival, never)
        reached[codes] = True

        def compute(positions: range, stats: Stats) -> Iterator[VertexValues]:
            stats.edges_scanned += scanned
            width = width_for(len(chunk), chunk.size)
            for lanes in (positions[at : at + width] for at in positions[::width]):
                new = np.sort(codes[offsets[lanes.start] : offsets[lanes.stop]])
                column = np.full((len(new), width), np.nan)
                column[np.arange(len(new)), arrival[new] - lanes.start] = chunk.numbers[
                    arrival[new]
                ]
                yield VertexValues(lanes, new, [column])

        return Task("lifetimes", len(chunk), lambda: compute, parallel=False)

    return Plan({"arrival": "integer"}, prepare, chained=True, main_line=True)


@inline
def _entry(time: int, vertex: int) -> Any:
    return np.int64(time) << 32 | vertex


@inline
def _time_and_vertex(entry: int) -> tuple[int, int]:
    return divmod(entry, 1 << 32)


@kernel
def _arrive(
    offsets: Longs, others: Ints, first: Ints, stop: Ints, arrival: Ints, never: int
) -> int:
    """Returns how many edges it scanned."""
    scanned = 0
    heap = [_entry(arrival[v], v) for v in range(len(arrival)) if arrival[v] < never]
    heapq.heapify(heap)
    while heap:
        time, vertex = _time_and_vertex(heapq.heappop(heap))
        if time != arrival[vertex]:
            continue  # an earlier arrival was found since
        for edge in range(offsets[vertex], offsets[vertex + 1]):
            scanned += 1
            onward = max(time, first[edge])
            if time < stop[edge] and onward < arrival[others[edge]]:
                arrival[others[edge]] = onward
                heapq.heappush(heap, _entry(onward, others[edge]))
    return scanned
