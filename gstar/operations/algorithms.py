"""The one list of algorithms. Each is computed by `plan` in the module of its name."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta

from gstar.operations.registry import Registry, VertexId

if TYPE_CHECKING:
    from gstar.api.result import Result

ALGORITHMS = Registry("algorithm", "_lazy")

Sources = Annotated[
    VertexId | Sequence[VertexId], "The vertex to start from, or several: the nearest counts."
]
Lengths = Annotated[str | None, "The edge attribute that holds lengths."]
Strengths = Annotated[str | None, "The edge attribute that holds strengths."]
Samples = Annotated[int | None, "Estimate from this many source vertices.", Meta(ge=1)]
Seed = Annotated[int, "The seed of the random choices.", Meta(ge=0, le=2**62)]


class Algorithms:
    """Each method returns a lazy result that covers every selected snapshot."""

    @ALGORITHMS.entry("distance", has_routes=True, steady=True)
    def sssp(self, source: Sources, *, weight: Lengths = "weight") -> Result:
        """Shortest distances from a source, along edge direction.

        Only reached vertices have a row. A negative weight is an error.
        """

    @ALGORITHMS.entry("hops", has_routes=True, steady=True)
    def bfs(self, source: Sources) -> Result:
        """Fewest hops from a source, along edge direction.

        Only reached vertices have a row.
        """

    @ALGORITHMS.entry("score", gives_scores=True)
    def pagerank(
        self,
        *,
        damping: Annotated[float, "The chance of following an edge.", Meta(ge=0, lt=1)] = 0.85,
        tol: Annotated[
            float, "The bound on the L1 distance to the exact scores.", Meta(gt=0, le=1)
        ] = 1e-6,
        weight: Strengths = None,
        personalization: Annotated[
            Mapping[VertexId, float] | None, "Teleport to these vertices, in these proportions."
        ] = None,
        iterations: Annotated[
            int | None, "Run exactly this many synchronous steps.", Meta(ge=0)
        ] = None,
        normalized: Annotated[bool, "Scale so that the average vertex scores 1."] = False,
    ) -> Result:
        """PageRank. Scores sum to 1 in each snapshot.

        The rank of vertices without out-edges follows the teleport vector. A snapshot that holds
        none of the vertices of `personalization` has no rows.
        """

    @ALGORITHMS.entry("degree", "in_degree", "out_degree", gives_scores=True, steady=True)
    def degrees(self) -> Result:
        """The number of edges at each vertex.

        A self-loop adds 2 to `degree`. In an undirected graph all three columns are equal.
        """

    @ALGORITHMS.entry("component", gives_groups=True, steady=True)
    def components(self) -> Result:
        """Connected components, ignoring direction, each named by its smallest vertex id."""

    @ALGORITHMS.entry("component", gives_groups=True, steady=True)
    def strong_components(self) -> Result:
        """Strongly connected components, each named by its smallest vertex id."""

    @ALGORITHMS.entry("triangles")
    def triangles(self) -> Result:
        """The triangles at each vertex, ignoring direction and self-loops.

        A snapshot's total is a third of their sum.
        """

    @ALGORITHMS.entry("clustering")
    def clustering(self) -> Result:
        """The local clustering coefficient: the share of possible edges among a vertex's
        neighbours.

        In a directed graph, neighbours are on either side and each direction between two counts.
        """

    @ALGORITHMS.entry("core", steady=True)
    def core_numbers(self) -> Result:
        """The largest k for which a vertex is in the k-core.

        Degrees count edges in and out, but not self-loops.
        """

    @ALGORITHMS.entry("label", gives_groups=True)
    def label_propagation(
        self, *, iterations: Annotated[int, "The number of rounds.", Meta(ge=0, le=10**6)] = 10
    ) -> Result:
        """Synchronous label propagation.

        Each vertex starts with its id, and takes the commonest label among its neighbours on either
        side. Ties go to the smallest.
        """

    @ALGORITHMS.entry("authority", "hub", gives_scores=True)
    def hits(self, *, weight: Strengths = None) -> Result:
        """Authority and hub scores. Each sums to 1, or is 0 throughout a snapshot without edges."""

    @ALGORITHMS.entry("betweenness", gives_scores=True, holds_gil=True)
    def betweenness(
        self, *, weight: Lengths = None, samples: Samples = None, seed: Seed = 0
    ) -> Result:
        """The share of shortest paths between other vertices that pass through each vertex."""

    @ALGORITHMS.entry("closeness", gives_scores=True)
    def closeness(
        self, *, weight: Lengths = None, samples: Samples = None, seed: Seed = 0
    ) -> Result:
        """The inverse of the mean distance to a vertex, times the share of vertices that reach
        it.
        """

    @ALGORITHMS.entry("arrival", follows_time=True)
    def reachability(self, source: Sources) -> Result:
        """The earliest snapshot in which each vertex is reached by a path that respects time.

        A path starts in the first selected snapshot, may wait at a vertex, and may take several
        edges in one snapshot. A vertex has one row, in the snapshot of its arrival.
        """

    @ALGORITHMS.entry("community", gives_groups=True, steady=True, holds_gil=True)
    def communities(
        self,
        *,
        weight: Strengths = None,
        resolution: Annotated[float, "Higher gives smaller communities.", Meta(gt=0, le=1e9)] = 1.0,
        seed: Seed = 0,
    ) -> Result:
        """Leiden communities with lasting ids, ignoring direction.

        Each snapshot starts from its parent's communities, back to the first snapshot.
        """
