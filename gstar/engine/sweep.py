"""Monotone programs under little change: one state, carried from each snapshot to the next.

Each vertex remembers the parent that gave it its value. When an edge ends, only the subtree that
hung on it is reset, and asks its senders again. New edges are offered once. The adjacency grows as
edges are born, so no edge is scanned before its time.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gstar.compiled import inline, kernel, prefetch
from gstar.engine.adjacency import NO_WEIGHTS, arcs_of
from gstar.engine.chunk import Chunk
from gstar.engine.compiler.codegen import Rules, lanes_table, run
from gstar.engine.compiler.lowering import Lowered
from gstar.engine.relaxation import (
    FAILED,
    SCANNED,
    Frontier,
    broken_promise,
    offer,
    restart,
    settle,
)
from gstar.engine.schedule import Runner, Task, VertexValues
from gstar.model.arrays import Floats, Ints, Longs, Masks
from gstar.model.grouping import index_by, offsets_of
from gstar.model.versions import Versions
from gstar.operations.outcomes import Stats

_GROUP = 256


class LifetimeIndex(NamedTuple):
    """Rows, and which of them begin and end at each position."""

    src: Ints
    dst: Ints
    birth_offsets: Longs
    births: Ints
    death_offsets: Longs
    deaths: Ints

    @classmethod
    def of(cls, rows: Versions, count: int) -> "LifetimeIndex":
        return cls(rows.src, rows.dst, *index_by(rows.first, count), *index_by(rows.stop, count))


class Growing(NamedTuple):
    """Out-edges in order of birth; those of vertex v so far are the slots starts[v] to ends[v]."""

    starts: Longs
    ends: Longs
    others: Ints
    alive: Masks
    weights: Floats
    row_weights: Floats
    slots: Ints
    """The slot of each row, or -1 before its birth. This and the rest are empty if no edge ends."""
    in_offsets: Longs
    in_rows: Ints


def task(lowered: Lowered, chunk: Chunk, edges: Versions) -> Task:
    arcs, size = arcs_of(edges, chunk.directed, lowered.program.direction), chunk.size
    lifetimes = LifetimeIndex.of(arcs, len(chunk)), LifetimeIndex.of(chunk.vertices, len(chunk))
    newest = np.zeros(len(chunk), np.int32)
    np.maximum.at(newest, chunk.vertices.first, chunk.vertices.src + np.int32(1))
    extents, codes = np.maximum.accumulate(newest).tolist(), np.arange(size, dtype=np.int32)

    def runner() -> Runner:
        graph, frontier = (
            _growing(arcs, size, len(lifetimes[0].deaths) > 0),
            Frontier.of(size, True),
        )
        results = [lanes_table(size, 1, fill=np.nan) for _ in lowered.columns]
        tables = {f"result{at}": result for at, result in enumerate(results)}
        tables |= {"state": np.full(size, lowered.neutral), "weights": graph.weights}
        rules, present = lowered.rules(1, False), np.zeros(size, np.uint16)

        def compute(positions: range, stats: Stats) -> Iterator[VertexValues]:
            addresses = rules.bind(tables | lowered.vertex.given)
            for at in positions:
                _advance(rules, addresses, frontier, graph, *lifetimes, present, at)
                if frontier.counts[FAILED]:
                    raise broken_promise(lowered)
                yield VertexValues(
                    range(at, at + 1), codes[: extents[at]], [r[: extents[at]] for r in results]
                )
            frontier.report(stats)

        return compute

    return Task("sweep", max(1, min(64, (2 << 20) // max(size, 1))), runner, parallel=False)


def _growing(arcs: Versions, size: int, shrinks: bool) -> Growing:
    starts = offsets_of(arcs.src, size)
    weights = NO_WEIGHTS if arcs.weight is None else arcs.weight
    slots = np.full(len(arcs) if shrinks else 0, -1, np.int32)
    senders = index_by(arcs.dst if shrinks else slots, size)
    edges = np.empty(len(arcs), np.int32), np.ones(len(arcs), np.uint16), np.empty_like(weights)
    return Growing(starts, starts.copy(), *edges, weights, slots, *senders)


@inline
def _cut_subtrees(frontier: Frontier, graph: Growing, edges: LifetimeIndex, at: int) -> int:
    """End the edges of this position. Lists in the queue each vertex that hung on one."""
    orphans, parents, count = frontier.queue, frontier.parents, 0
    for place in range(edges.death_offsets[at], edges.death_offsets[at + 1]):
        row = edges.deaths[place]
        graph.alive[graph.slots[row]] = 0
        if parents[edges.dst[row]] == edges.src[row]:
            parents[edges.dst[row]], orphans[count] = -1, edges.dst[row]
            count += 1
    done = 0
    while done < count:
        vertex = orphans[done]
        done += 1
        frontier.counts[SCANNED] += graph.ends[vertex] - graph.starts[vertex]
        for slot in range(graph.starts[vertex], graph.ends[vertex]):
            if parents[graph.others[slot]] == vertex:
                parents[graph.others[slot]], orphans[count] = -1, graph.others[slot]
                count += 1
    return count


@inline
def _reset(rules: Rules, tables: Longs, frontier: Frontier, vertex: int, present: int) -> None:
    restart(rules, tables, frontier, vertex, present)
    run(rules, "finish", tables, vertex, 0, present, 0)


@inline
def _add_edges(
    rules: Rules,
    tables: Longs,
    frontier: Frontier,
    graph: Growing,
    edges: LifetimeIndex,
    rows: Ints,
) -> None:
    """Each loop asks for the memory that the next needs, so that their cache misses overlap."""
    for row in rows:
        prefetch(graph.ends, edges.src[row])
        prefetch(graph.row_weights, row)
        run(rules, "expect", tables, edges.src[row], 0, 0, 0)
        run(rules, "expect", tables, edges.dst[row], 0, 0, 0)
    for row in rows:
        prefetch(graph.others, graph.ends[edges.src[row]])
        prefetch(graph.weights, graph.ends[edges.src[row]])
    for row in rows:
        sender, target = edges.src[row], edges.dst[row]
        slot = graph.ends[sender]
        graph.ends[sender] += 1
        graph.others[slot] = target
        if len(graph.weights):
            graph.weights[slot] = graph.row_weights[row]
        if len(graph.slots):
            graph.slots[row] = slot
        offer(rules, tables, frontier, sender, target, slot)


@kernel
def _advance(
    rules: Rules,
    tables: Longs,
    frontier: Frontier,
    graph: Growing,
    edges: LifetimeIndex,
    vertices: LifetimeIndex,
    present: Masks,
    at: int,
) -> None:
    ending = vertices.deaths[vertices.death_offsets[at] : vertices.death_offsets[at + 1]]
    for row in ending:
        present[vertices.src[row]] += 2  # ends, unless a new version follows
    for row in vertices.births[vertices.birth_offsets[at] : vertices.birth_offsets[at + 1]]:
        if not present[vertices.src[row]]:
            _reset(rules, tables, frontier, vertices.src[row], 1)
        present[vertices.src[row]] = 1
    for row in ending:
        if present[vertices.src[row]] != 1:
            present[vertices.src[row]] = 0
            _reset(rules, tables, frontier, vertices.src[row], 0)

    orphans = frontier.queue[: _cut_subtrees(frontier, graph, edges, at)]
    for vertex in orphans:
        _reset(rules, tables, frontier, vertex, present[vertex])
    for vertex in orphans:
        frontier.counts[SCANNED] += graph.in_offsets[vertex + 1] - graph.in_offsets[vertex]
        for place in range(graph.in_offsets[vertex], graph.in_offsets[vertex + 1]):
            row = graph.in_rows[place]
            if graph.slots[row] >= 0 and graph.alive[graph.slots[row]]:
                offer(rules, tables, frontier, edges.src[row], vertex, graph.slots[row])

    born = edges.births[edges.birth_offsets[at] : edges.birth_offsets[at + 1]]
    frontier.counts[SCANNED] += len(born)
    for start in range(0, len(born), _GROUP):
        _add_edges(rules, tables, frontier, graph, edges, born[start : start + _GROUP])
    settle(rules, tables, frontier, graph.starts, graph.ends, graph.others, graph.alive)
