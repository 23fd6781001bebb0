"""Questions that read a graph as it is. Each is answered by the function of its name."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

from msgspec import Meta

from gstar.operations.registry import Registry, VertexId

if TYPE_CHECKING:
    import polars as pl

    from gstar.api.result import Result

LISTINGS = Registry("listing", "_lazy")
TABLES = Registry("table", "_table")


class Tables:
    @LISTINGS.entry("weight", steady=True)
    def edges(self) -> Result:
        """The edges of each snapshot: src, dst, weight and attributes."""

    @LISTINGS.entry(steady=True)
    def vertices(self) -> Result:
        """The vertices of each snapshot, with their attributes."""

    @TABLES.entry(row_per_snapshot=True)
    def snapshots(
        self, *, details: Annotated[bool, "Also show which are scenarios."] = False
    ) -> pl.DataFrame:
        """The snapshots: name, parent, period, and counts of vertices and edges."""

    @TABLES.entry(row_per_snapshot=True)
    def statistics(self) -> pl.DataFrame:
        """Counts, self-loops, average degree, density and reciprocity of each snapshot."""

    @TABLES.entry()
    def diff(
        self,
        a: Annotated[int | str, "The snapshot to start from."],
        b: Annotated[int | str, "The snapshot to compare it with."],
    ) -> pl.DataFrame:
        """The vertices and edges that are added, removed or changed from one snapshot to
        another.
        """

    @TABLES.entry()
    def turnover(
        self,
        k: Annotated[int | None, "Show only the k that differ most.", Meta(ge=1)] = None,
    ) -> pl.DataFrame:
        """How much each main-line snapshot differs from the one before, the most different first.

        `difference` is the share of the two snapshots' edges that are added, removed or reweighted.
        """

    @TABLES.entry()
    def history(
        self,
        vertex: Annotated[VertexId, "The vertex, or the start of the edge."],
        dst: Annotated[VertexId | None, "The end of the edge."] = None,
    ) -> pl.DataFrame:
        """The versions of one vertex or edge, each with its first and last snapshot."""

    @TABLES.entry()
    def neighbours(
        self,
        vertex: Annotated[VertexId, "The vertex."],
        snapshot: Annotated[int | str, "The snapshots to look in."] = "last",
        direction: Annotated[str, "out, in or both.", Meta(pattern="^(out|in|both)$")] = "out",
    ) -> pl.DataFrame:
        """The edges at one vertex, without reading the whole graph."""

    @TABLES.entry()
    def segments(self) -> pl.DataFrame:
        """The stored segments: group, part, tag, size, and the edges that leave the part."""

    @TABLES.entry()
    def vertex_versions(self) -> pl.DataFrame:
        """Each vertex with each set of out-neighbours that it has had, and the snapshots sharing
        it.
        """
