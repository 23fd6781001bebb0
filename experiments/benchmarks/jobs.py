"""What the benchmark times. To add an algorithm, add a `TimedJob` with its `PeerCall`s."""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from experiments.benchmarks.job import (
    PeerCall,
    TimedJob,
    l1_distance,
    loopless,
    plain,
    simple,
    unweighted,
)
from experiments.benchmarks.workloads import EdgeList
from gstar.model.arrays import Floats

TOL = 1e-6
SAMPLES = 16


def _networkit_pagerank(networkit: Any, graph: Any, _: EdgeList) -> Any:
    centrality = networkit.centrality
    sinks = centrality.SinkHandling.DistributeSinks
    solver = centrality.PageRank(graph, damp=0.85, tol=TOL, distributeSinks=sinks)
    solver.norm = centrality.Norm.L1_NORM
    return solver.run()


def _networkit_distances(search: Any) -> Floats:
    distances: Floats = search.getDistances(asarray=True)
    return np.where(distances == np.finfo(float).max, np.inf, distances)


def _raphtory_values(column: str) -> Callable[[Any], dict[int, float]]:
    """By way of a file, since Raphtory 0.17 panics when Python reads a result that holds paths."""

    def read(state: Any) -> dict[int, float]:
        with tempfile.NamedTemporaryFile() as file:
            state.to_parquet(file.name)
            return dict(pl.read_parquet(file.name).select(pl.col("id").cast(int), column).rows())

    return read


SSSP = TimedJob(
    lambda graph, workload: graph.sssp(workload.source),
    column="distance",
    table="summary",
    calls={
        "scipy": PeerCall(lambda scipy, g, s: scipy.sparse.csgraph.dijkstra(g, indices=s.source)),
        "igraph": PeerCall(lambda _, g, s: g.distances(s.source, weights="weight")[0]),
        "networkit": PeerCall(
            lambda nk, g, s: nk.distance.Dijkstra(g, s.source, storePaths=False).run(),
            _networkit_distances,
        ),
        "rustworkx": PeerCall(
            lambda rx, g, s: (s.source, rx.dijkstra_shortest_path_lengths(g, s.source, float)),
            lambda answer: {answer[0]: 0.0, **answer[1]},
        ),
        "raphtory": PeerCall(
            lambda r, g, s: r.algorithms.dijkstra_single_source_shortest_paths(
                g, s.source, list(range(len(s))), direction="out"
            ),
            _raphtory_values("distance"),
        ),
        "networkx": PeerCall(lambda nx, g, s: nx.single_source_dijkstra_path_length(g, s.source)),
    },
)

# rustworkx, Raphtory and NetworkX multiply their tolerance by the number of vertices.
PAGERANK = TimedJob(
    lambda graph, _: graph.pagerank(tol=TOL),
    column="score",
    table="top",
    error=l1_distance,
    tolerance=TOL,
    form=unweighted,
    calls={
        "igraph": PeerCall(lambda _, g, s: g.pagerank()),
        "networkit": PeerCall(_networkit_pagerank, lambda solver: solver.scores()),
        "rustworkx": PeerCall(
            lambda rx, g, s: rx.pagerank(g, tol=TOL / len(s), max_iter=1000), dict
        ),
        "raphtory": PeerCall(
            lambda r, g, s: r.algorithms.pagerank(g, 1000, TOL / len(s), use_l2_norm=False),
            _raphtory_values("pagerank_score"),
        ),
        "networkx": PeerCall(
            lambda nx, g, s: nx.pagerank(g, tol=TOL / len(s), max_iter=1000, weight=None)
        ),
    },
)


def _scipy_components(connection: str) -> PeerCall:
    return PeerCall(
        lambda scipy, g, s: scipy.sparse.csgraph.connected_components(g, connection=connection)[1]
    )


def _summarised(
    name: str, column: str, calls: dict[str, PeerCall], form: Any = plain, **more: Any
) -> TimedJob:
    arguments = more.pop("arguments", {})

    def ours(graph: Any, _: object) -> Any:
        return getattr(graph, name)(**arguments)

    return TimedJob(ours, column, "summary", calls, form=form, all_cores=False, **more)


def _networkit_clustering(networkit: Any, graph: Any, s: EdgeList) -> Any:
    return graph, networkit.centrality.LocalClusteringCoefficient(graph, True).run()


def _networkit_triangles(answer: Any) -> Floats:
    degrees = np.array([answer[0].degree(vertex) for vertex in answer[0].iterNodes()])
    return np.round(answer[1].scores() * degrees * (degrees - 1) / 2)  # type: ignore[no-any-return]


def _igraph_triangles(answer: Any) -> Floats:
    degrees = np.array(answer[0].degree())
    return np.round(answer[1] * degrees * (degrees - 1) / 2)  # type: ignore[no-any-return]


def _sample(snapshot: EdgeList) -> list[int]:
    return np.random.default_rng(0).permutation(len(snapshot))[:SAMPLES].tolist()  # type: ignore[no-any-return]


_TRIANGLES = {
    "igraph": PeerCall(
        lambda _, g, s: (g, g.transitivity_local_undirected(mode="zero")), _igraph_triangles
    ),
    "networkit": PeerCall(_networkit_clustering, _networkit_triangles),
}
_WRAPPED = {"building_counts": True, "compared": False}
LIBRARY = {
    "bfs": replace(
        SSSP,
        ours=lambda graph, workload: graph.bfs(workload.source),
        column="hops",
        form=unweighted,
        all_cores=False,
        calls={
            "igraph": PeerCall(lambda _, g, s: g.distances(s.source)[0]),
            "networkit": PeerCall(
                lambda nk, g, s: nk.distance.BFS(g, s.source, storePaths=False).run(),
                _networkit_distances,
            ),
        },
    ),
    "degrees": _summarised(
        "degrees",
        "degree",
        {
            "igraph": PeerCall(lambda _, g, s: g.degree()),
            "scipy": PeerCall(
                lambda _, g, s: (
                    np.diff(g.indptr)
                    + (np.bincount(g.indices, minlength=len(s)) if s.directed else g.diagonal())
                )
            ),
        },
        building_counts=True,
    ),
    "components": _summarised(
        "components",
        "component",
        {
            "scipy": _scipy_components("weak"),
            "igraph": PeerCall(lambda _, g, s: g.connected_components("weak").membership),
        },
        groups=True,
    ),
    "strong_components": _summarised(
        "strong_components",
        "component",
        {"scipy": _scipy_components("strong")},
        groups=True,
        building_counts=True,
    ),
    "triangles": _summarised("triangles", "triangles", _TRIANGLES, simple),
    # For a directed graph, the peers' coefficient ignores direction.
    "clustering": _summarised("clustering", "clustering", _TRIANGLES, simple, compared=False),
    "core_numbers": _summarised(
        "core_numbers",
        "core",
        {
            "igraph": PeerCall(lambda _, g, s: g.coreness()),
            "networkit": PeerCall(
                lambda nk, g, s: nk.centrality.CoreDecomposition(g).run(),
                lambda done: done.scores(),
            ),
        },
        loopless,
    ),
    "label_propagation": _summarised(
        "label_propagation",
        "label",
        {"networkit": PeerCall(lambda nk, g, s: nk.community.PLP(g, maxIterations=10).run())},
        simple,
        compared=False,
    ),
    "hits": _summarised(
        "hits",
        "authority",
        {
            "igraph": PeerCall(
                lambda _, g, s: g.authority_score(), lambda scores: np.divide(scores, sum(scores))
            )
        },
        unweighted,
        tolerance=1e-6,
    ),
    "betweenness": _summarised(
        "betweenness",
        "betweenness",
        {"igraph": PeerCall(lambda _, g, s: g.betweenness(sources=_sample(s)))},
        arguments={"samples": SAMPLES},
        **_WRAPPED,
    ),
    "closeness": _summarised(
        "closeness",
        "closeness",
        {"igraph": PeerCall(lambda _, g, s: g.distances(_sample(s)))},
        arguments={"samples": SAMPLES},
        compared=False,
    ),
    "communities": _summarised(
        "communities",
        "community",
        {"igraph": PeerCall(lambda _, g, s: g.community_leiden("modularity"))},
        simple,
        **_WRAPPED,
    ),
    # A loop would search each snapshot once.
    "reachability": TimedJob(
        lambda graph, workload: graph.reachability(workload.source),
        "arrival",
        "summary",
        {
            "scipy": PeerCall(
                lambda scipy, g, s: scipy.sparse.csgraph.breadth_first_order(g, s.source)
            )
        },
        compared=False,
        all_cores=False,
    ),
}

JOBS = {
    **LIBRARY,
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
