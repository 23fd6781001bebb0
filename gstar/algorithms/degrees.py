"""Degrees: running counts, changed only by the edges that begin or end in each snapshot.

`advance` moves the counts on by one position, and lists the vertices that it touched. The algorithm
copies those into its columns; SQL starts a new version for each.

The counts have a row for each code, with the four columns below side by side, so that an end of an
edge costs one cache miss.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from gstar.algorithms import weighted_degrees
from gstar.compiled import inline, kernel, prefetch
from gstar.engine.chunk import Chunk
from gstar.engine.resident.snapshot import Resident
from gstar.engine.schedule import Plan, Task, VertexValues
from gstar.engine.sweep import LifetimeIndex, born_at, ended_at, grain_for
from gstar.model.arrays import Flags, Floats, Ints
from gstar.model.source import Source
from gstar.model.versions import Versions
from gstar.operations.outcomes import Stats

VERSION, TOUCHED_AT, IN_DEGREE, OUT_DEGREE = range(4)
"""VERSION is the vertex's row among the vertices' versions, or -1 while it is absent. TOUCHED_AT is
the last position at which it was listed, or -1."""


class DegreeSweep(NamedTuple):
    edges: LifetimeIndex
    vertices: LifetimeIndex
    wanted: Flags
    """By code, the vertices to count for."""
    counts_in: bool
    counts_out: bool
    counts: Ints
    touched: Ints

    @classmethod
    def of(
        cls,
        edges: Versions,
        vertices: Versions,
        positions: int,
        wanted: Flags,
        counts_in: bool = True,
        counts_out: bool = True,
    ) -> "DegreeSweep":
        counts = np.zeros((len(wanted), 4), np.int32)
        counts[:, VERSION] = counts[:, TOUCHED_AT] = -1
        lifetimes = LifetimeIndex.of(edges, positions), LifetimeIndex.of(vertices, positions)
        touched = np.empty(len(wanted) + 1, np.int32)
        return cls(*lifetimes, wanted, counts_in, counts_out, counts, touched)


def plan(graph: Source, weight: str | None) -> Plan:
    names = "degree", "in_degree", "out_degree"
    if weight is None:
        return Plan(dict.fromkeys(names, "integer"), _task, resume=_of_resident)
    return Plan(dict.fromkeys(names, "float"), lambda chunk: weighted_degrees.task(chunk, weight))


def _of_resident(chunk: Chunk, resident: Resident, stats: Stats) -> VertexValues:
    """It keeps the counts itself."""
    rows = slice(resident.count)
    absent: Any = np.where(resident.present[rows], 0, np.nan)
    into, out = absent + resident.in_counts[rows], absent + resident.out_counts[rows]
    columns = [into + out, into, out] if resident.directed else [into + out] * 3
    return VertexValues(range(1), resident.codes[rows], [c.reshape(-1, 1) for c in columns])


def _task(chunk: Chunk) -> Task:
    sweep = DegreeSweep.of(chunk.edges(), chunk.vertices, len(chunk), np.ones(chunk.size, np.bool_))
    changes = np.diff(sweep.edges.birth_offsets + sweep.edges.death_offsets).tolist()
    codes = np.arange(chunk.size, dtype=np.int32)
    shown = np.full((3, chunk.size, 1), np.nan)
    columns = list(shown) if chunk.directed else [shown[0]] * 3

    def compute(positions: range, stats: Stats) -> Iterator[VertexValues]:
        for at in positions:
            _show(sweep, at, shown)
            stats.edges_scanned += changes[at]
            yield VertexValues(range(at, at + 1), codes, columns)

    return Task("sweep", grain_for(chunk.size), lambda: compute, parallel=False)


@inline
def _touch(counts: Ints, touched: Ints, listed: int, vertex: Any, at: int) -> Any:
    """List the vertex, unless it is listed at this position. Returns the list's new length."""
    touched[listed] = vertex  # without a branch, so the list has one spare place
    listed += counts[vertex, TOUCHED_AT] != at
    counts[vertex, TOUCHED_AT] = at
    return listed


@inline
def _count(
    sweep: DegreeSweep, listed: int, at: int, ends: Ints, rows: Ints, column: int, amount: int
) -> int:
    """Add `amount` at one end of each of these edges."""
    counts, touched, wanted = sweep.counts, sweep.touched, sweep.wanted
    for place in range(len(rows)):
        prefetch(ends, rows[min(place + 64, len(rows) - 1)])
        prefetch(counts, 4 * ends[rows[min(place + 32, len(rows) - 1)]])
        vertex = np.uint32(ends[rows[place]])
        if wanted[vertex]:
            counts[vertex, column] += amount
            listed = _touch(counts, touched, listed, vertex, at)
    return listed


@kernel
def advance(sweep: DegreeSweep, at: int) -> Ints:
    """Returns, once each, the vertices whose version or counts may have changed."""
    edges, vertices, counts = sweep.edges, sweep.vertices, sweep.counts
    listed = 0
    for row in ended_at(vertices, at):
        counts[vertices.src[row], VERSION] = -1
        listed = _touch(counts, sweep.touched, listed, vertices.src[row], at)
    for row in born_at(vertices, at):
        counts[vertices.src[row], VERSION] = row
        listed = _touch(counts, sweep.touched, listed, vertices.src[row], at)
    for rows, amount in ((born_at(edges, at), 1), (ended_at(edges, at), -1)):
        if sweep.counts_in:
            listed = _count(sweep, listed, at, edges.dst, rows, IN_DEGREE, amount)
        if sweep.counts_out:
            listed = _count(sweep, listed, at, edges.src, rows, OUT_DEGREE, amount)
    return sweep.touched[:listed]


@kernel
def _show(sweep: DegreeSweep, at: int, shown: Floats) -> None:
    counts = sweep.counts
    for vertex in advance(sweep, at):
        absent = np.nan if counts[vertex, VERSION] < 0 else 0.0
        shown[0, vertex, 0] = absent + counts[vertex, IN_DEGREE] + counts[vertex, OUT_DEGREE]
        shown[1, vertex, 0] = absent + counts[vertex, IN_DEGREE]
        shown[2, vertex, 0] = absent + counts[vertex, OUT_DEGREE]
