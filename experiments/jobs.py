"""What the benchmark times. To add an algorithm, add a `Job` with a `Call` for each peer."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

import gstar
from experiments.peers import both_ways
from experiments.workloads import Prepared, Snapshot
from gstar.model.arrays import Floats

TOL = 1e-6


@dataclass(frozen=True)
class Call:
    run: Callable[[Any, Any, Snapshot], Any]
    """The timed part: from the peer's module, its graph and the snapshot, an answer."""
    read: Callable[[Any], Any] = lambda answer: answer
    """The answer as a sequence by vertex, or a mapping from vertex. Infinity means no row."""


def largest_difference(found: Floats, expected: Floats) -> float:
    return float(np.abs(found - expected).max(initial=0))


def l1_distance(found: Floats, expected: Floats) -> float:
    return float(np.abs(found - expected).sum())


@dataclass(frozen=True)
class Job:
    ours: Callable[[gstar.View, Prepared], gstar.Result]
    column: str
    table: Literal["summary", "top"]
    """gstar is timed up to `summary()` or `top(10)`."""
    calls: Mapping[str, Call]
    """By peer. The first gives the reference answer."""
    error: Callable[[Floats, Floats], float] = largest_difference
    tolerance: float = 0.0
    form: Callable[[Snapshot], Snapshot] = both_ways
    """The snapshot as the peers need it for this job."""
    building_counts: bool = False
    """Whether the ratio counts the time that peers take to build their graphs."""
    all_cores: bool = True

    @property
    def reference(self) -> str:
        return next(iter(self.calls))


def _networkit_pagerank(networkit: Any, graph: Any, _: Snapshot) -> Any:
    centrality = networkit.centrality
    sinks = centrality.SinkHandling.DISTRIBUTE_SINKS
    solver = centrality.PageRank(graph, damp=0.85, tol=TOL, distributeSinks=sinks)
    solver.norm = centrality.Norm.L1_NORM
    return solver.run()


def _networkit_distances(search: Any) -> Floats:
    distances: Floats = search.getDistances(asarray=True)
    return np.where(distances == np.finfo(float).max, np.inf, distances)


def _raphtory_values(column: str) -> Callable[[Any], dict[int, float]]:
    return lambda state: {node.id: value[column] for node, value in state.items()}


def unweighted(snapshot: Snapshot) -> Snapshot:
    both = both_ways(snapshot)
    return replace(both, weight=np.ones_like(both.weight))


SSSP = Job(
    lambda graph, workload: graph.sssp(workload.source),
    column="distance",
    table="summary",
    calls={
        "scipy": Call(lambda scipy, g, s: scipy.sparse.csgraph.dijkstra(g, indices=s.source)),
        "igraph": Call(lambda _, g, s: g.distances(s.source, weights="weight")[0]),
        "networkit": Call(
            lambda nk, g, s: nk.distance.Dijkstra(g, s.source, storePaths=False).run(),
            _networkit_distances,
        ),
        "rustworkx": Call(
            lambda rx, g, s: (s.source, rx.dijkstra_shortest_path_lengths(g, s.source, float)),
            lambda answer: {answer[0]: 0.0, **answer[1]},
        ),
        "raphtory": Call(
            lambda r, g, s: r.algorithms.dijkstra_single_source_shortest_paths(
                g, s.source, list(range(len(s))), direction="out"
            ),
            _raphtory_values("distance"),
        ),
        "networkx": Call(lambda nx, g, s: nx.single_source_dijkstra_path_length(g, s.source)),
    },
)

# rustworkx, Raphtory and NetworkX multiply their tolerance by the number of vertices.
PAGERANK = Job(
    lambda graph, _: graph.pagerank(tol=TOL),
    column="score",
    table="top",
    error=l1_distance,
    tolerance=TOL,
    form=unweighted,
    calls={
        "igraph": Call(lambda _, g, s: g.pagerank()),
        "networkit": Call(_networkit_pagerank, lambda solver: solver.scores()),
        "rustworkx": Call(lambda rx, g, s: rx.pagerank(g, tol=TOL / len(s), max_iter=1000), dict),
        "raphtory": Call(
            lambda r, g, s: r.algorithms.pagerank(g, 1000, TOL / len(s), use_l2_norm=False),
            _raphtory_values("pagerank_score"),
        ),
        "networkx": Call(
            lambda nx, g, s: nx.pagerank(g, tol=TOL / len(s), max_iter=1000, weight=None)
        ),
    },
)

JOBS = {
    "sssp": SSSP,
    "pagerank": PAGERANK,
    # igraph's solver has no setting and stops at 1e-10, so the two may be twice that apart.
    "pagerank-1e-10": replace(
        PAGERANK,
        ours=lambda graph, _: graph.pagerank(tol=1e-10),
        calls={"igraph": PAGERANK.calls["igraph"]},
        tolerance=2e-10,
        all_cores=False,
    ),
}
