"""Applies conditions: to the host before the search if they test one name, else to partials."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from gstar.model.arrays import Flags, Ints
from gstar.model.folding import united
from gstar.model.ids import Ids
from gstar.model.intervals import overlaps
from gstar.model.versions import Versions
from gstar.query.matching.conditions import Test
from gstar.query.matching.hosts import Host, Log
from gstar.query.matching.index import Arcs
from gstar.query.matching.partials import FIRST, STOP, VERTICES, edge_column
from gstar.query.matching.plan import Waiting
from gstar_query.patterns import Pattern

FEW_ONE_IN = 5
"""Up to this share of the vertices, their edges are looked up instead of reading all."""


class Judge:
    def __init__(self, pattern: Pattern, host: Host, ids: Ids, tests: Sequence[Test]) -> None:
        self._pattern = pattern
        self._host = host
        self._ids = ids
        names = {name for test in tests for at in test.vertices for name in test.attributes(at)}
        self._vertices = host.vertices(sorted(names)) if names else Versions.allocate(0)
        self.allowed: dict[int, Flags] = {}
        """By code, for the pattern's vertices that cannot be just any."""
        self.waiting: list[Waiting] = []
        self.lookups: list[tuple[int, int, int]] = []
        """Each edge that `candidates` found from one end, with that end and its count of codes."""
        self._of_edges: dict[int, list[Test]] = {}
        for test in tests:
            self._place(test)

    def _place(self, test: Test) -> None:
        vertices, edges = test.vertices, test.edges
        if len(vertices) == 1 and not edges:
            if self._allow(test, *vertices):
                return
        elif len(edges) == 1 and not vertices and not self._pattern.edges[min(edges)].hops:
            self._of_edges.setdefault(min(edges), []).append(test)
            return
        if isinstance(self._host, Log):
            edges |= {self._dating_edge(at) for at in vertices if test.attributes(at)}
        self.waiting.append(Waiting(test, vertices, edges))

    def _allow(self, test: Test, vertex: int) -> bool:
        """Tells whether that settles it, which it does unless a vertex's verdict changes."""
        is_settled = True
        if test.attributes(vertex):
            rows = self._vertices
            holds = self._holds(test, {vertex: rows}, None)
            allowed = np.zeros(len(self._ids), np.bool_)
            allowed[rows.src[holds]] = True
            is_settled = not allowed[rows.src[~holds]].any()
        else:
            allowed = test.condition.holds(
                pl.DataFrame(dict.fromkeys(test.fields, self._ids.by_code))
            )
        self.allowed[vertex] = allowed & self.allowed.get(vertex, True)
        return is_settled

    def _dating_edge(self, vertex: int) -> int:
        """The edge whose event says when the vertex's attributes are read."""
        plain = [at for at, edge in enumerate(self._pattern.edges) if not edge.hops]
        own = [at for at in plain if vertex in self._pattern.edges[at].ends]
        return own[0] if own else max(plain, default=0)

    def candidates(self) -> list[Arcs]:
        """For each edge. A vertex with few candidates narrows its neighbours, and so outward."""
        edges = self._pattern.edges
        few = len(self._ids) // FEW_ONE_IN
        found: dict[int, Arcs] = {}
        while True:
            options = [
                (np.count_nonzero(self.allowed[end]), at, end)
                for at, edge in enumerate(edges)
                for end in edge.ends
                if end in self.allowed and not edge.hops and at not in found
            ]
            if not options or min(options)[0] > few:
                return [found[at] if at in found else self._arcs(at) for at in range(len(edges))]
            count, at, end = min(options)
            self.lookups.append((at, end, int(count)))
            self._host.narrow(edges[at], end, np.flatnonzero(self.allowed[end]).astype(np.int32))
            arcs = found[at] = self._arcs(at)
            for vertex, codes in zip(edges[at].ends, (arcs.tails, arcs.heads), strict=True):
                self.allowed[vertex] = np.zeros(len(self._ids), np.bool_)
                self.allowed[vertex][codes] = True

    def _arcs(self, at: int) -> Arcs:
        """What an edge may match, by the conditions on it alone and on each of its ends."""
        edge = self._pattern.edges[at]
        arcs = self._host.arcs(edge)
        if edge.hops:
            return arcs
        tail, head = edge.ends
        if tail == head:
            arcs = arcs[arcs.tails == arcs.heads]
        if tail in self.allowed:
            arcs = arcs[self.allowed[tail][arcs.tails]]
        if head in self.allowed:
            arcs = arcs[self.allowed[head][arcs.heads]]
        for test in self._of_edges.get(at, ()):
            names = {name: str(field.name) for name, field in test.fields.items()}
            frame = self._host.frame(edge, arcs.rows, names.values())
            arcs = arcs[test.condition.holds(pl.DataFrame({n: frame[c] for n, c in names.items()}))]
        return arcs

    def kept(self, test: Test, partials: Ints) -> Ints:
        """In snapshots, a partial keeps the parts of its lifetime in which the test holds."""
        rows = np.arange(len(partials), dtype=np.int32)
        pieces = Versions(rows, rows * 0, partials[:, FIRST].copy(), partials[:, STOP].copy())
        versions: dict[int, Ints] = {}  # by vertex, the row of its version in each piece
        for vertex in filter(test.attributes, sorted(test.vertices)):
            codes = partials[pieces.src, VERTICES + vertex]
            lives = self._dated(pieces, partials, vertex)
            ours, theirs, first, stop = overlaps(lives, codes, self._vertices, self._vertices.src)
            pieces = (
                replace(pieces[ours], first=first, stop=stop) if lives is pieces else pieces[ours]
            )
            versions = {at: found[ours] for at, found in versions.items()}
            versions[vertex] = theirs.astype(np.int32)
        if not versions:
            return partials.compress(self._holds(test, {}, partials), axis=0)
        values = {vertex: self._vertices[found] for vertex, found in versions.items()}
        pieces = united(pieces[self._holds(test, values, partials[pieces.src])])
        partials = partials[pieces.src]
        partials[:, FIRST], partials[:, STOP] = pieces.first, pieces.stop
        return partials

    def _dated(self, pieces: Versions, partials: Ints, vertex: int) -> Versions:
        """The pieces, alive at the positions at which the vertex's attributes count."""
        if not isinstance(self._host, Log):
            return pieces
        edge = self._dating_edge(vertex)
        rows = partials[pieces.src, edge_column(self._pattern, edge)]
        if self._pattern.edges[edge].hops:  # a lone path has no one time, so the latest counts
            rows = np.full_like(rows, self._host.span - 1)
        positions = self._host.positions(rows)
        return replace(pieces, first=positions, stop=positions + 1)

    def _holds(self, test: Test, vertices: dict[int, Versions], partials: Ints | None) -> Flags:
        """`vertices` has each row's versions of the vertices whose attributes are tested."""
        columns = {}
        for name, (of_edge, owner, column, kind) in test.fields.items():
            if not of_edge and owner in vertices:
                rows = vertices[owner]
                columns[name] = (
                    rows.attribute(column).cast(kind) if column else self._ids.decode(rows.src)
                )
                continue
            assert partials is not None
            if of_edge:
                columns[name] = self.edge_frame(owner, partials, [str(column)])[str(column)]
            else:
                columns[name] = self._ids.decode(partials[:, VERTICES + owner].copy())
        if partials is not None and not columns:  # a constant still needs its count of rows
            columns["first"] = pl.Series(partials[:, FIRST])
        return test.condition.holds(pl.DataFrame(columns))

    def edge_frame(self, at: int, partials: Ints, columns: Sequence[str]) -> pl.DataFrame:
        """At least these columns of a named edge or path."""
        edge = self._pattern.edges[at]
        bound = partials[:, edge_column(self._pattern, at)]
        if edge.hops:
            return pl.DataFrame({"hops": bound.astype(np.int64)})
        return self._host.frame(edge, bound, columns)
