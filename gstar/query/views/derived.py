"""What every view has in common with the source under it."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from gstar.model.arrays import Ints, Longs
from gstar.model.ids import Ids
from gstar.model.source import Source
from gstar.model.versions import Versions


class Derived:
    def __init__(self, base: Source) -> None:
        self.base, self.name = base, base.name
        self.directed, self.cumulative = base.directed, base.cumulative
        self.edge_attributes, self.vertex_attributes = base.edge_attributes, base.vertex_attributes

    def snapshots(self) -> pl.DataFrame:
        return self.base.snapshots()

    def stored(self, snapshots: Longs) -> Longs:
        """The snapshots of `base` from which these are made."""
        return snapshots

    def ids(self) -> Ids:
        return self.base.ids()

    def edges(self, snapshots: Longs, columns: Sequence[str] = ()) -> Versions:
        return self.base.edges(snapshots, columns)

    def vertices(self, snapshots: Longs, columns: Sequence[str] = ()) -> Versions:
        return self.base.vertices(snapshots, columns)

    def edges_of(
        self, vertices: Ints, snapshots: Longs, columns: Sequence[str], out: bool, into: bool
    ) -> Versions:
        edges = self.edges(snapshots, columns)
        return edges[(out & np.isin(edges.src, vertices)) | (into & np.isin(edges.dst, vertices))]

    def vertices_among(self, vertices: Ints, snapshots: Longs, columns: Sequence[str]) -> Versions:
        rows = self.vertices(snapshots, columns)
        return rows[np.isin(rows.src, vertices)]
