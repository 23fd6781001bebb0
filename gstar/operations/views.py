"""Ways to slice a graph without storing it again."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

from msgspec import Meta

from gstar.operations.registry import Registry, VertexId

if TYPE_CHECKING:
    from gstar.api.view import View

VIEWS = Registry("view", "_narrow")

Every = Annotated[
    int, "The number of stored snapshots between two of the view.", Meta(ge=1, le=10**9)
]
Combine = Annotated[
    str,
    "An edge's weight over the united snapshots: last, sum, min, max or count.",
    Meta(pattern="^(last|sum|min|max|count)$"),
]


class Views:
    @VIEWS.entry()
    def select(
        self,
        snapshots: Annotated[
            int | str | Sequence[int | str], "Such as G3, G1..G10, G1,G5, last, a name or dates."
        ],
    ) -> View:
        """Only these snapshots."""

    @VIEWS.entry()
    def where(
        self,
        *,
        edges: Annotated[Any, "A condition on src, dst, weight and edge attributes."] = None,
        vertices: Annotated[Any, "A condition on vertex and vertex attributes."] = None,
    ) -> View:
        """Only the edges and vertices that meet a condition: a Polars expression or SQL text.

        Leaving a vertex out leaves its edges out. Leaving an edge out keeps its ends.
        """

    @VIEWS.entry()
    def subgraph(self, vertices: Annotated[Sequence[VertexId], "The vertices to keep."]) -> View:
        """Only these vertices and the edges among them."""

    @VIEWS.entry()
    def ego(
        self,
        vertex: Annotated[VertexId, "The vertex at the centre."],
        hops: Annotated[int, "How far to go, ignoring direction.", Meta(ge=0, le=100)] = 1,
    ) -> View:
        """In each snapshot, a vertex, those near it, and the edges among them."""

    @VIEWS.entry()
    def rolling(
        self,
        size: Annotated[int, "How many stored snapshots each one unites.", Meta(ge=1, le=10**9)],
        every: Every = 1,
        combine: Combine = "last",
    ) -> View:
        """Snapshots that each unite the last `size` of the main line."""

    @VIEWS.entry()
    def expanding(self, every: Every = 1, combine: Combine = "last") -> View:
        """Snapshots that each unite all of the main line so far."""
