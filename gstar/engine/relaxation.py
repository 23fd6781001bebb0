"""Monotone programs: vertices whose value improved push it on, the best values first.

Waiting vertices lie in one unsorted pile. Each round moves its best part to a queue and drains
that, which comes near Dijkstra's order without a heap and needs no step size. Values are held in
float32 for as long as every one is exact there.

A vertex waits once for all its lanes, with the *urgency* of the best: its value under min, and the
negative under max. The urgency BROKEN sets counts[FAILED]. The batch is then tried in float64, and
a failure there means that the program is not monotone.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from gstar.compiled import inline, kernel, prefetch
from gstar.engine.batch import Batch, Links, width_for
from gstar.engine.chunk import Chunk
from gstar.engine.compiler.codegen import Rules, run
from gstar.engine.compiler.lowering import BROKEN, Lowered
from gstar.engine.schedule import Runner, Task, VertexValues
from gstar.engine.supersteps import finish, own_tables
from gstar.errors import ProgramError
from gstar.model.arrays import Floats, Ints, Longs, Masks
from gstar.operations.outcomes import Stats

PILED, ROUNDS, SCANNED, IMPROVED, FAILED = range(5)
"""The places in `Frontier.counts`: the pile's length, three statistics, and a flag."""
_SAMPLE = 8
"""About how many of the pile are looked at to set a round's limit."""


class Frontier(NamedTuple):
    waiting: Masks
    """For each vertex, the lanes that it has yet to push."""
    urgency: Floats
    """The lower, the sooner."""
    pile: Ints
    queue: Ints
    """A ring, whose length is a power of two."""
    parents: Ints
    """Which vertex gave each its value, or -1. Only a sweep has these."""
    counts: Longs
    """Indexed by PILED to FAILED."""

    @classmethod
    def of(cls, size: int, parents: bool = False) -> "Frontier":
        return cls(
            waiting=np.zeros(size, np.uint16),
            urgency=np.empty(size),
            pile=np.empty(size, np.int32),
            queue=np.empty(1 << size.bit_length(), np.int32),
            parents=np.full(size if parents else 0, -1, np.int32),
            counts=np.zeros(5, np.int64),
        )

    def report(self, stats: Stats) -> None:
        rounds, scanned, improved = self.counts[ROUNDS:FAILED].tolist()
        stats.add(Stats(supersteps=rounds, edges_scanned=scanned, messages=improved))
        self.counts[ROUNDS:FAILED] = 0


def broken_promise(lowered: Lowered) -> ProgramError:
    return ProgramError(
        f"{type(lowered.program).__name__} is declared monotone, but sent a message that is better "
        "than its sender's value. Check the weights, or remove `monotone = True`."
    )


def task(lowered: Lowered, chunk: Chunk) -> Task:
    width = width_for(len(chunk), chunk.size)
    adjacency = chunk.adjacency(lowered.program.weight, lowered.program.direction)
    sample = adjacency.weights[:64]
    with np.errstate(over="ignore"):
        narrow = width > 1 and bool((sample == sample.astype(np.float32)).all())

    def runner() -> Runner:
        batch = Batch(width, chunk.vertices, chunk.size)

        def compute(positions: range, stats: Stats) -> Iterator[VertexValues]:
            nonlocal narrow
            batch.move_to(positions)
            links = batch.links(adjacency)
            vertex_values = _solve(lowered, batch, links, True, stats) if narrow else None
            if vertex_values is None:
                narrow = False
                vertex_values = _solve(lowered, batch, links, False, stats)
            if vertex_values is None:
                raise broken_promise(lowered)
            yield vertex_values

        return compute

    return Task("lanes", width, runner)


def _solve(
    lowered: Lowered, batch: Batch, links: Links, narrow: bool, stats: Stats
) -> VertexValues | None:
    rules = lowered.rules(batch.width, narrow)
    frontier = Frontier.of(len(batch))
    tables = own_tables(lowered, batch, np.float32 if narrow else np.float64)
    addresses = rules.bind(tables | {"weights": links.weights})
    _from_scratch(rules, addresses, frontier, batch.present, *links[:3])
    frontier.report(stats)
    if frontier.counts[FAILED]:
        return None
    finish(rules, addresses, batch.present)
    return VertexValues(
        batch.positions,
        batch.vertices,
        [tables[f"result{at}"] for at in range(len(lowered.columns))],
    )


@kernel
def _from_scratch(
    rules: Rules,
    tables: Longs,
    frontier: Frontier,
    present: Masks,
    offsets: Longs,
    others: Ints,
    masks: Masks,
) -> None:
    for vertex, lanes in enumerate(present):
        restart(rules, tables, frontier, vertex, lanes)
    settle(rules, tables, frontier, offsets, offsets[1:], others, masks)


@inline
def restart(rules: Rules, tables: Longs, frontier: Frontier, vertex: int, present: int) -> None:
    """Give the vertex its initial value."""
    lanes = run(rules, "start", tables, vertex, 0, present, 0)
    if lanes:
        urgency = run(rules, "urgency", tables, vertex, 0, lanes, 0)
        code = np.uint32(vertex)  # as in `settle`, so that these two compile once
        if _wake(frontier, code, lanes, urgency):
            _pile(frontier, code)


@inline
def offer(
    rules: Rules, tables: Longs, frontier: Frontier, sender: int, target: int, edge: int
) -> None:
    """Send along one edge, in a sweep."""
    value = run(rules, "read", tables, sender, 0, 0, 0)
    if run(rules, "improves", tables, target, edge, 1, value):
        frontier.parents[target] = sender
        frontier.counts[IMPROVED] += 1
        if _wake(frontier, target, 1, run(rules, "accept", tables, target, edge, 1, value)):
            _pile(frontier, target)


@inline
def _wake(frontier: Frontier, vertex: Any, lanes: int, urgency: float) -> bool:
    """Returns whether the vertex was not yet waiting."""
    if urgency == BROKEN:
        frontier.counts[FAILED] = 1
    idle: bool = frontier.waiting[vertex] == 0
    frontier.urgency[vertex] = urgency if idle else min(urgency, frontier.urgency[vertex])
    frontier.waiting[vertex] |= lanes
    return idle


@inline
def _pile(frontier: Frontier, vertex: Any) -> None:
    frontier.pile[frontier.counts[PILED]] = vertex
    frontier.counts[PILED] += 1


@inline
def _take_best(frontier: Frontier) -> tuple[float, int]:
    """Queue all that are as urgent as the best of a sample. Returns that limit, and how many."""
    pile, urgency = frontier.pile, frontier.urgency
    count = frontier.counts[PILED]
    limit = np.inf
    for place in range(0, count, max(1, count // _SAMPLE)):
        limit = min(limit, urgency[pile[place]])
    kept = queued = 0
    for place in range(count):
        vertex = pile[place]
        near = urgency[vertex] <= limit
        frontier.queue[queued] = pile[kept] = vertex  # no branch: only one of the two is kept
        queued += near
        kept += not near
    frontier.counts[PILED] = kept
    return limit, queued


@inline
def settle(
    rules: Rules,
    tables: Longs,
    frontier: Frontier,
    starts: Longs,
    ends: Longs,
    others: Ints,
    masks: Masks,
) -> None:
    """Push until no value improves."""
    queue, counts = frontier.queue, frontier.counts
    ring = len(queue) - 1  # `place & ring` wraps round
    while counts[PILED] and not counts[FAILED]:
        counts[ROUNDS] += 1
        limit, tail = _take_best(frontier)
        head = 0
        while head < tail and not counts[FAILED]:
            sender = queue[head & ring]
            head += 1
            if head + 2 < tail:
                prefetch(starts, queue[head + 2 & ring])
                run(rules, "expect", tables, queue[head + 2 & ring], 0, 0, 0)
                coming = starts[queue[head & ring]]
                prefetch(others, coming)
                prefetch(masks, coming)
                run(rules, "expect_weight", tables, 0, coming, 0, 0)
            waiting = frontier.waiting[sender]
            frontier.waiting[sender] = 0
            value = run(rules, "read", tables, sender, 0, 0, 0)
            if len(frontier.parents):
                run(rules, "finish", tables, sender, 0, 1, 0)
            counts[SCANNED] += ends[sender] - starts[sender]
            edges = range(np.uint64(starts[sender]), np.uint64(ends[sender]))
            for edge in edges:
                run(rules, "expect", tables, others[edge], 0, 0, 0)
            for edge in edges:
                target = np.uint32(others[edge])
                lanes = run(rules, "improves", tables, target, edge, masks[edge] & waiting, value)
                if lanes:
                    counts[IMPROVED] += 1
                    urgency = run(rules, "accept", tables, target, edge, lanes, value)
                    if len(frontier.parents):
                        frontier.parents[target] = sender
                    if _wake(frontier, target, lanes, urgency):
                        if urgency <= limit:
                            queue[tail & ring] = target
                            tail += 1
                        else:
                            _pile(frontier, target)
