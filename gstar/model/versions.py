"""Edges and vertices with lifetimes: the deduplicated form of a sequence of snapshots.

A *version* is an edge or a vertex with fixed values, alive from position `first` up to but not
including position `stop`. Positions count the snapshots in hand from 0: reading G3, G7 and G8
gives positions 0, 1 and 2, and an edge that lives in G7 and G8 has first = 1 and stop = 3.

Always first < stop, and the versions of one edge or vertex never overlap. Rows are in no promised
order. Both ends of a live edge are alive. An undirected edge appears once, with src <= dst.
Vertices are named by their codes (see `Ids`). Arrays are contiguous and writable, since a kernel
would be compiled a second time for a read-only one.
"""

from dataclasses import dataclass, field

import polars as pl

from gstar.model.arrays import Floats, Ints


@dataclass(frozen=True)
class EdgeVersions:
    src: Ints
    dst: Ints
    first: Ints
    stop: Ints
    weight: Floats | None = None
    """None where every weight is 1, or where weights were not asked for."""
    attributes: dict[str, pl.Series] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.src)


@dataclass(frozen=True)
class VertexVersions:
    vertex: Ints
    first: Ints
    stop: Ints
    attributes: dict[str, pl.Series] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.vertex)
