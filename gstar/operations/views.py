"""Ways to slice a graph without storing it again."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any

from msgspec import Meta

from gstar.operations.registry import Registry
from gstar.operations.types import Combine, Selector, VertexId, VertexIds

if TYPE_CHECKING:
    import polars as pl

    from gstar.api.view import View

    Condition = str | pl.Expr | None
else:
    Condition = Any  # so that Polars is not imported

VIEWS = Registry("view", "_narrow")

Every = Annotated[int, Meta(ge=1, le=10**9)]


class Views:
    @VIEWS.entry()
    def select(
        self,
        snapshots: Selector,
    ) -> View:
        """Keep only these snapshots.

        Parameters
        ----------
        snapshots
            Such as G3, G1..G10, G1,G5, last, a name or dates.

        Examples
        --------
        >>> g = store["toy"]
        >>> g.select("G2..").snapshots()["snapshot"].to_list()
        [2, 3]
        """

    @VIEWS.entry()
    def where(
        self,
        *,
        edges: Condition = None,
        vertices: Condition = None,
    ) -> View:
        """Keep only the edges and vertices that meet a condition.

        A condition is a Polars expression or SQL text.

        Leaving a vertex out leaves its edges out. Leaving an edge out keeps its ends.

        Parameters
        ----------
        edges
            A condition on src, dst, weight and edge attributes.
        vertices
            A condition on vertex and vertex attributes.

        Examples
        --------
        >>> g = store["toy"]
        >>> g.where(edges=pl.col("src") != "a").snapshots()["edges"].to_list()
        [1, 2, 3]
        """

    @VIEWS.entry()
    def subgraph(self, vertices: VertexIds) -> View:
        """Keep only these vertices and the edges among them.

        Parameters
        ----------
        vertices
            The vertices to keep.

        Examples
        --------
        >>> g = store["toy"]
        >>> g.subgraph(["a", "c", "e"]).snapshots()["edges"].to_list()
        [1, 2, 2]
        """

    @VIEWS.entry()
    def ego(
        self,
        vertex: VertexId,
        hops: Annotated[int, Meta(ge=0, le=100)] = 1,
    ) -> View:
        """Keep a vertex, those near it in each snapshot, and the edges among them.

        Parameters
        ----------
        vertex
            The vertex at the centre.
        hops
            How far to go, ignoring direction.

        Examples
        --------
        >>> g = store["toy"]
        >>> g.ego("c")["last"].vertices().rows()["vertex"].to_list()
        ['a', 'c', 'e']
        """

    @VIEWS.entry()
    def rolling(
        self,
        size: Annotated[int, Meta(ge=1, le=10**9)],
        every: Every = 1,
        combine: Combine = "last",
    ) -> View:
        """Make snapshots that each unite the last `size` of the main line.

        Parameters
        ----------
        size
            How many stored snapshots each one unites.
        every
            The number of stored snapshots between two of the view.
        combine
            An edge's weight over the united snapshots.

        Examples
        --------
        >>> g = store["toy"]
        >>> g.rolling(2, combine="count")["last"].edges().rows()["weight"].to_list()
        [2.0, 2.0, 2.0, 2.0, 1.0]
        """

    @VIEWS.entry()
    def expanding(self, every: Every = 1, combine: Combine = "last") -> View:
        """Make snapshots that each unite all of the main line so far.

        Parameters
        ----------
        every
            The number of stored snapshots between two of the view.
        combine
            An edge's weight over the united snapshots.

        Examples
        --------
        >>> g = store["toy"]
        >>> g.expanding(combine="count")["last"].edges().rows()["weight"].to_list()
        [3.0, 3.0, 3.0, 2.0, 1.0]
        """
