"""Vertices with their degrees, as versions: a new one begins whenever a wanted degree changes."""

from dataclasses import replace

import numpy as np
import polars as pl

from gstar.compiled import inline, kernel, prefetch
from gstar.engine.sweep import LifetimeIndex
from gstar.model.arrays import Flags, Ints, Longs
from gstar.model.source import Source
from gstar.model.versions import Versions

COLUMNS = ("degree", "in_degree", "out_degree")


def with_degrees(source: Source, numbers: Longs, names: list[str], wanted: Flags) -> Versions:
    """`names` are degrees and attributes. `wanted` says, by code, which vertices to give."""
    vertices = source.vertices(numbers, [name for name in names if name not in COLUMNS])
    vertices, degrees = vertices[wanted[vertices.src]], [name for name in names if name in COLUMNS]
    if not degrees:
        return vertices
    both = not source.directed or "degree" in degrees
    sides = both or "in_degree" in degrees, both or "out_degree" in degrees
    edges, count = LifetimeIndex.of(source.edges(numbers), len(numbers)), len(numbers)
    room = len(vertices) + sum(sides) * (len(edges.births) + len(edges.deaths))
    out = np.empty((5, room + 1), np.int32)
    state = np.zeros((len(wanted), 4), np.int32)
    state[:, :2] = -1
    made = _sweep(edges, LifetimeIndex.of(vertices, count), *sides, wanted, state, out)
    rows, first, stop, into, outward = out[:, :made]
    values = {"in_degree": into, "out_degree": outward}
    columns = {
        n: pl.Series(n, into + outward if n == "degree" or not source.directed else values[n]).cast(
            pl.Int64
        )
        for n in degrees
    }
    chosen = replace(
        vertices, first=first, stop=stop, src=vertices.src[rows], dst=np.zeros(made, np.int32)
    )
    return replace(
        chosen,
        attributes=columns | {name: values[rows] for name, values in vertices.attributes.items()},
    )


@inline
def _turn(
    state: Ints, out: Ints, made: int, vertex: int, now: tuple[int, ...], side: int, amount: int
) -> int:
    """`state` holds each vertex's row, its latest output row, its in-degree and its out-degree."""
    at, count, made_before = now
    state[vertex, 2 + side] += amount
    latest = state[vertex, 1]
    if state[vertex, 0] < 0:
        return made
    if latest < made_before:
        out[2, latest] = at  # for -1 this is the spare last row
        latest, state[vertex, 1] = made, made
        out[0, made], out[1, made], out[2, made] = state[vertex, 0], at, count
        made += 1
    out[3, latest], out[4, latest] = state[vertex, 2], state[vertex, 3]
    return made


@kernel
def _sweep(
    edges: LifetimeIndex,
    vertices: LifetimeIndex,
    into: bool,
    outward: bool,
    wanted: Flags,
    state: Ints,
    out: Ints,
) -> int:
    made, count = 0, len(edges.birth_offsets) - 1
    for at in range(count):
        now = at, count, made
        for row in vertices.deaths[vertices.death_offsets[at] : vertices.death_offsets[at + 1]]:
            vertex = vertices.src[row]
            out[2, state[vertex, 1]], state[vertex, 0], state[vertex, 1] = at, -1, -1
        for row in vertices.births[vertices.birth_offsets[at] : vertices.birth_offsets[at + 1]]:
            state[vertices.src[row], 0] = row
            made = _turn(state, out, made, vertices.src[row], now, 0, 0)
        for amount in (1, -1):
            offsets, rows = (
                (edges.birth_offsets, edges.births)
                if amount > 0
                else (edges.death_offsets, edges.deaths)
            )
            rows = rows[offsets[at] : offsets[at + 1]]
            for side in range(0 if into else 1, 2 if outward else 1):
                ends = (edges.src if side else edges.dst)[rows]
                ends = ends[wanted[ends]]
                for place, vertex in enumerate(ends):
                    prefetch(state, 4 * ends[min(place + 32, len(ends) - 1)])
                    prefetch(out, 2 * out.shape[1] + state[ends[min(place + 16, len(ends) - 1)], 1])
                    made = _turn(state, out, made, vertex, now, side, amount)
    return made
