"""Views that leave edges or vertices out."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gstar.model.arrays import Ints, Longs
from gstar.model.folding import united
from gstar.model.frames import edge_frame, vertex_frame
from gstar.model.intervals import among, while_alive
from gstar.model.source import Selection, Source
from gstar.model.versions import Versions
from gstar.query.views.conditions import Condition
from gstar.query.views.derived import Derived

FEW_VERTICES = 1000
"""Up to this many, their edges are looked up instead of reading all."""


def _only(rows: Versions, columns: Sequence[str]) -> Versions:
    attributes = {name: rows.attributes[name] for name in columns if name in rows.attributes}
    return replace(rows, weight=rows.weight if "weight" in columns else None, attributes=attributes)


class _EdgesWhere(Derived):
    def __init__(self, base: Source, given: Any) -> None:
        super().__init__(base)
        known = dict.fromkeys(("src", "dst", "weight", *base.edge_attributes))
        self._condition = Condition(given, "edge", known)

    def edges(self, snapshots: Longs, columns: Sequence[str] = ()) -> Versions:
        tested = self._condition.columns
        edges = self.base.edges(snapshots, [*{*columns, *tested} - {"src", "dst"}])
        return _only(edges, columns)[self._condition.holds(edge_frame(self.base, edges, tested))]


class _Induced(Derived):
    """The edges among whatever `vertices` gives."""

    def edges(self, snapshots: Longs, columns: Sequence[str] = ()) -> Versions:
        vertices = self.vertices(snapshots)
        if 0 < len(vertices) <= FEW_VERTICES:
            edges = self.base.edges_of(np.unique(vertices.src), snapshots, columns, True, False)
        else:
            edges = self.base.edges(snapshots, columns)
        return among(edges, united(vertices))


class _VerticesWhere(_Induced):
    def __init__(self, base: Source, given: Any) -> None:
        super().__init__(base)
        self._condition = Condition(
            given, "vertex", dict.fromkeys(("vertex", *base.vertex_attributes))
        )

    def vertices(self, snapshots: Longs, columns: Sequence[str] = ()) -> Versions:
        rows = self.base.vertices(snapshots, [*{*columns, *self._condition.columns} - {"vertex"}])
        return _only(rows, columns)[self._condition.holds(vertex_frame(self.ids(), rows))]


class _Subgraph(_Induced):
    def __init__(self, base: Source, codes: Ints) -> None:
        super().__init__(base)
        self._codes = np.unique(codes)

    def vertices(self, snapshots: Longs, columns: Sequence[str] = ()) -> Versions:
        return self.base.vertices_among(self._codes, snapshots, columns)


class _Ego(_Induced):
    def __init__(self, base: Source, centre: int, hops: int) -> None:
        super().__init__(base)
        self._centre, self._hops = np.array([centre], np.int32), hops

    def vertices(self, snapshots: Longs, columns: Sequence[str] = ()) -> Versions:
        near = self.base.vertices_among(self._centre, snapshots, ())
        for _ in range(self._hops if len(near) else 0):
            edges = self.base.edges_of(np.unique(near.src), snapshots, (), True, True)
            ways = Versions.concat([edges, replace(edges, src=edges.dst, dst=edges.src)])
            ways = while_alive(ways, ways.src, near)
            reached = replace(ways, src=ways.dst, dst=np.zeros_like(ways.dst))
            near = united(Versions.concat([near, reached]))
        if not columns:
            return near
        rows = self.base.vertices_among(np.unique(near.src), snapshots, columns)
        return while_alive(rows, rows.src, near)


def where(selection: Selection, edges: Any, vertices: Any) -> Selection:
    source = selection.source
    source = source if edges is None else _EdgesWhere(source, edges)
    source = source if vertices is None else _VerticesWhere(source, vertices)
    return replace(selection, source=source, filtered=True)


def subgraph(selection: Selection, vertices: Sequence[int | str]) -> Selection:
    source = _Subgraph(selection.source, selection.source.ids().encode(vertices))
    return replace(selection, source=source, filtered=True)


def ego(selection: Selection, vertex: int | str, hops: int) -> Selection:
    source = _Ego(selection.source, selection.source.ids().code(vertex), hops)
    return replace(selection, source=source, filtered=True)
