"""Degrees: running counts, changed only by the edges that begin or end in each snapshot."""

from collections.abc import Iterator

import numpy as np

from gstar.compiled import inline, kernel
from gstar.engine.chunk import Chunk
from gstar.engine.schedule import Plan, Runner, Task, VertexValues
from gstar.engine.sweep import LifetimeIndex
from gstar.model.arrays import Floats
from gstar.model.source import Source
from gstar.operations.outcomes import Stats


def plan(graph: Source) -> Plan:
    return Plan({"degree": "integer", "in_degree": "integer", "out_degree": "integer"}, _task)


def _task(chunk: Chunk) -> Task:
    edges, vertices = (
        LifetimeIndex.of(chunk.edges(), len(chunk)),
        LifetimeIndex.of(chunk.vertices, len(chunk)),
    )
    codes = np.arange(chunk.size, dtype=np.int32)

    def runner() -> Runner:
        counts, shown = np.zeros((chunk.size, 3)), np.full((3, chunk.size, 1), np.nan)
        columns = list(shown) if chunk.directed else [shown[0]] * 3

        def compute(positions: range, stats: Stats) -> Iterator[VertexValues]:
            for at in positions:
                stats.edges_scanned += _advance(edges, vertices, at, counts, shown)
                yield VertexValues(range(at, at + 1), codes, columns)

        return compute

    return Task("sweep", max(1, min(64, (2 << 20) // max(chunk.size, 1))), runner, parallel=False)


@inline
def _change(counts: Floats, shown: Floats, vertex: int, column: int, amount: int) -> None:
    """`counts` holds whether the vertex is present, then its in-degree and its out-degree."""
    counts[vertex, column] += amount
    absent = 0.0 if counts[vertex, 0] else np.nan
    shown[0, vertex, 0] = absent + counts[vertex, 1] + counts[vertex, 2]
    shown[1, vertex, 0], shown[2, vertex, 0] = (
        absent + counts[vertex, 1],
        absent + counts[vertex, 2],
    )


@kernel
def _advance(
    edges: LifetimeIndex, vertices: LifetimeIndex, at: int, counts: Floats, shown: Floats
) -> int:
    scanned = 0
    for amount in (1, -1):
        offsets, rows = (
            (vertices.birth_offsets, vertices.births)
            if amount > 0
            else (vertices.death_offsets, vertices.deaths)
        )
        for row in rows[offsets[at] : offsets[at + 1]]:
            _change(counts, shown, vertices.src[row], 0, amount)
        offsets, rows = (
            (edges.birth_offsets, edges.births)
            if amount > 0
            else (edges.death_offsets, edges.deaths)
        )
        scanned += offsets[at + 1] - offsets[at]
        for row in rows[offsets[at] : offsets[at + 1]]:
            _change(counts, shown, edges.dst[row], 1, amount)
            _change(counts, shown, edges.src[row], 2, amount)
    return scanned
