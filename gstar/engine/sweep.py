"""Monotone programs under little change: one state, carried from each snapshot to the next.

Each vertex remembers the parent that gave it its value. When an edge ends, only the subtree that
hung on it is reset, and asks its senders again. New edges are offered once. The adjacency grows as
edges are born, so no edge is scanned before its time.

    G1   a -> b -> c -> d,  a -> e -> c        parents  b:a  e:a  c:b  d:c
    G2   b -> c ends                           c and d are reset; c asks its senders, and takes e

A *row* is an arc's place in the versions, and a *slot* its place in the growing adjacency. A parent
of -1 means that the vertex has its initial value. `present` is 1 or 0 by code, and briefly _ENDING
where a version of the vertex has ended and another may follow at once.

`_advance` takes a step within a chunk. A resident snapshot's lists have changed already, and serve
other programs too. It takes the same step by `undo`, `ask_senders` and `resume`.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gstar.compiled import inline, kernel, prefetch
from gstar.engine.adjacency import NO_WEIGHTS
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


class _Schedule(NamedTuple):
    """All that a sweep needs of a chunk, whatever the program."""

    edges: LifetimeIndex
    vertices: LifetimeIndex
    extents: Ints
    """At each position, the lowest code that is not yet born."""
    starts: Longs
    senders: tuple[Longs, Ints]
    weights: Floats

    @classmethod
    def of(cls, chunk: Chunk, arcs: Versions) -> "_Schedule":
        edges, vertices = (LifetimeIndex.of(rows, len(chunk)) for rows in (arcs, chunk.vertices))
        newest = np.zeros(len(chunk), np.int32)
        np.maximum.at(newest, chunk.vertices.first, chunk.vertices.src + np.int32(1))
        senders = index_by(arcs.dst if len(edges.deaths) else arcs.dst[:0], chunk.size)
        starts = offsets_of(arcs.src, chunk.size)
        weights = NO_WEIGHTS if arcs.weight is None else arcs.weight
        return cls(edges, vertices, np.maximum.accumulate(newest), starts, senders, weights)


def task(lowered: Lowered, chunk: Chunk) -> Task:
    weight, direction, size = lowered.program.weight, lowered.program.direction, chunk.size
    schedule = chunk.kept(
        ("sweep", weight, direction), lambda: _Schedule.of(chunk, chunk.arcs(weight, direction))
    )
    lifetimes, extents = schedule[:2], schedule.extents.tolist()
    codes = np.arange(size, dtype=np.int32)

    def runner() -> Runner:
        graph = _growing(schedule)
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


def _growing(schedule: _Schedule) -> Growing:
    arcs, weights = schedule.edges.src, schedule.weights
    slots = np.full(len(arcs) if len(schedule.edges.deaths) else 0, -1, np.int32)
    edges = np.empty(len(arcs), np.int32), np.ones(len(arcs), np.uint16), np.empty_like(weights)
    return Growing(
        schedule.starts, schedule.starts.copy(), *edges, weights, slots, *schedule.senders
    )


@inline
def _orphan(frontier: Frontier, sender: int, target: int, count: int) -> int:
    """List the target in the queue if it hung on the sender. Returns how many are listed."""
    if frontier.parents[target] != sender:
        return count
    frontier.parents[target] = -1
    frontier.queue[count] = target
    return count + 1


@inline
def _cut_subtrees(
    rules: Rules,
    tables: Longs,
    frontier: Frontier,
    starts: Longs,
    ends: Longs,
    others: Ints,
    present: Masks,
    count: int,
) -> int:
    """Reset the `count` orphans and all that hung on them, which join them in the queue."""
    done = 0
    while done < count:
        vertex = frontier.queue[done]
        done += 1
        frontier.counts[SCANNED] += ends[vertex] - starts[vertex]
        for slot in range(starts[vertex], ends[vertex]):
            count = _orphan(frontier, vertex, others[slot], count)
        _reset(rules, tables, frontier, vertex, present[vertex])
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

    count = 0
    for row in ended_at(edges, at):
        graph.alive[graph.slots[row]] = 0
        count = _orphan(frontier, edges.src[row], edges.dst[row], count)
    lists = graph.starts, graph.ends, graph.others
    for vertex in frontier.queue[: _cut_subtrees(rules, tables, frontier, *lists, present, count)]:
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


@kernel
def undo(
    rules: Rules,
    tables: Longs,
    frontier: Frontier,
    starts: Longs,
    ends: Longs,
    others: Ints,
    src: Ints,
    dst: Ints,
    vertices: Ints,
    known: Masks,
    present: Masks,
) -> int:
    """For these removed arcs, and those of these vertices whose presence is not as `known`.

    Returns how many orphans are in the queue.
    """
    for vertex in vertices:
        if known[vertex] != present[vertex]:
            known[vertex] = present[vertex]
            _reset(rules, tables, frontier, vertex, present[vertex])
    count = 0
    for row in range(len(src)):
        count = _orphan(frontier, src[row], dst[row], count)
    return _cut_subtrees(rules, tables, frontier, starts, ends, others, present, count)


@kernel
def ask_senders(
    rules: Rules,
    tables: Longs,
    frontier: Frontier,
    starts: Longs,
    ends: Longs,
    senders: Ints,
    orphans: int,
) -> None:
    for vertex in frontier.queue[:orphans]:
        frontier.counts[SCANNED] += ends[vertex] - starts[vertex]
        for slot in range(starts[vertex], ends[vertex]):
            offer(rules, tables, frontier, senders[slot], vertex, slot)


@kernel
def resume(
    rules: Rules,
    tables: Longs,
    frontier: Frontier,
    starts: Longs,
    ends: Longs,
    others: Ints,
    masks: Masks,
    src: Ints,
    dst: Ints,
) -> None:
    """Offer those of these added arcs that are still there, and settle."""
    frontier.counts[SCANNED] += len(src)
    for row, sender in enumerate(src):
        for slot in range(starts[sender], ends[sender]):
            if others[slot] == dst[row]:
                offer(rules, tables, frontier, sender, dst[row], slot)
    settle(rules, tables, frontier, starts, ends, others, masks)
