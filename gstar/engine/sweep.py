"""Monotone programs under little change: one state, carried from each snapshot to the next.

Each vertex remembers the parent that gave it its value. When an edge ends, only the subtree that
hung on it is reset, and asks its senders again. New edges are offered once. The adjacency grows as
edges are born, so no edge is scanned before its time.

    G1   a -> b -> c -> d,  a -> e -> c        parents  b:a  e:a  c:b  d:c
    G2   b -> c ends                           c and d are reset; c asks its senders, and takes e

A *row* is an arc's place in the versions, and a *slot* its place in the growing adjacency. A parent
of -1 means that the vertex has its initial value. `present` is 1 or 0 by code, and briefly _ENDING
where a version of the vertex has ended and another may follow at once.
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
"""How many new edges are prefetched together."""
_ENDING = 2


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


@kernel
def born_at(index: LifetimeIndex, at: int) -> Ints:
    return index.births[index.birth_offsets[at] : index.birth_offsets[at + 1]]


@kernel
def ended_at(index: LifetimeIndex, at: int) -> Ints:
    return index.deaths[index.death_offsets[at] : index.death_offsets[at + 1]]


def grain_for(vertices: int) -> int:
    """How many positions make a batch of a sweep: up to 64, with about two million values."""
    return max(1, min(64, (2 << 20) // max(vertices, 1)))


class Growing(NamedTuple):
    """Out-edges in order of birth; those of vertex v so far are the slots starts[v] to ends[v]."""

    starts: Longs
    ends: Longs
    others: Ints
    alive: Masks
    weights: Floats
    row_weights: Floats
    """The weights by row, from which those by slot are filled."""
    slots: Ints
    """The slot of each row, or -1 before its birth. This and the rest are empty if no edge ends."""
    in_offsets: Longs
    in_rows: Ints
    """The rows by target, born or not."""


def task(lowered: Lowered, chunk: Chunk, edges: Versions) -> Task:
    arcs = arcs_of(edges, chunk.directed, lowered.program.direction)
    size = chunk.size
    lifetimes = LifetimeIndex.of(arcs, len(chunk)), LifetimeIndex.of(chunk.vertices, len(chunk))
    newest = np.zeros(len(chunk), np.int32)
    np.maximum.at(newest, chunk.vertices.first, chunk.vertices.src + np.int32(1))
    extents = np.maximum.accumulate(newest).tolist()  # higher codes are not yet born
    codes = np.arange(size, dtype=np.int32)

    def runner() -> Runner:
        graph = _growing(arcs, size, shrinks=len(lifetimes[0].deaths) > 0)
        frontier = Frontier.of(size, parents=True)
        results = [lanes_table(size, 1, fill=np.nan) for _ in lowered.columns]
        tables = {f"result{at}": result for at, result in enumerate(results)}
        tables |= {"state": np.full(size, lowered.neutral), "weights": graph.weights}
        rules = lowered.rules(1, False)
        present = np.zeros(size, np.uint16)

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

    return Task("sweep", grain_for(size), runner, parallel=False)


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
    orphans, parents = frontier.queue, frontier.parents
    count = 0
    for row in ended_at(edges, at):
        graph.alive[graph.slots[row]] = 0
        if parents[edges.dst[row]] == edges.src[row]:
            parents[edges.dst[row]] = -1
            orphans[count] = edges.dst[row]
            count += 1
    done = 0
    while done < count:
        vertex = orphans[done]
        done += 1
        frontier.counts[SCANNED] += graph.ends[vertex] - graph.starts[vertex]
        for slot in range(graph.starts[vertex], graph.ends[vertex]):
            if parents[graph.others[slot]] == vertex:
                parents[graph.others[slot]] = -1
                orphans[count] = graph.others[slot]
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
    ending = ended_at(vertices, at)
    for row in ending:
        present[vertices.src[row]] = _ENDING
    for row in born_at(vertices, at):
        if not present[vertices.src[row]]:
            _reset(rules, tables, frontier, vertices.src[row], 1)
        present[vertices.src[row]] = 1
    for row in ending:
        if present[vertices.src[row]] == _ENDING:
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

    born = born_at(edges, at)
    frontier.counts[SCANNED] += len(born)
    for start in range(0, len(born), _GROUP):
        _add_edges(rules, tables, frontier, graph, edges, born[start : start + _GROUP])
    settle(rules, tables, frontier, graph.starts, graph.ends, graph.others, graph.alive)
