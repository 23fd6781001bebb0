"""The classic form of Pregel, and GraphX's."""

import math
import operator

import networkx as nx
import pytest

import gstar
from examples import classic
from gstar import demo
from tests.support.model import distances, history, l1, pagerank, values


def test_maximum_value_and_pagerank(store):
    model = history(store, 1, 25)
    largest, scores = (
        values(model.graph.run(p)) for p in (classic.MaximumValue(), classic.PageRank())
    )
    for number, state in model.snapshots.items():
        assert largest[number] == {v: max({v} | nx.ancestors(state, v)) for v in state}
        assert l1(scores[number], pagerank(state)) < 1e-7


def test_routes_across_a_parking_lot(store):
    lot, graph = (
        nx.convert_node_labels_to_integers(nx.grid_2d_graph(6, 6)),
        store.create("lot", False),
    )
    for taken in ([], [7, 8, 9, 10], [11], [6]):
        lot.remove_nodes_from(taken)
        number = graph.commit_networkx(lot).snapshot
        rows = graph.run(classic.Routes(0)).to_polars().filter(snapshot=number)
        assert dict(rows["vertex", "distance"].rows()) == distances(lot, [0])
        previous, route = dict(rows["vertex", "previous"].rows()), [35]
        while previous.get(route[-1]) is not None:
            route.append(previous[route[-1]])
        assert (nx.is_path(lot, route) and len(route) == 11) if number < 4 else route == [35]


def test_compute_runs_once_for_snapshots_that_look_alike(store):
    graph = store.create("g")
    graph.commit([(n, n + 1) for n in range(20)])
    alone = graph.run(classic.Routes(0))
    for _ in range(99):
        graph.commit()
    graph.commit([(19, 99)])
    together = graph.run(classic.Routes(0))
    alone.summary(), together.summary()
    assert alone.stats.counts["compute_calls"] == 41
    assert together.stats.counts["compute_calls"] == 41 + 3  # 99 twice, and 19 for its new edge
    assert together.stats.counts["compute_calls_unshared"] == 41 * 101 + 2


def test_matching_is_maximal(store):
    graph, states = (
        store.create("g", False),
        [nx.bipartite.random_graph(8, 9, 0.25, seed=s) for s in range(5)],
    )
    for state in states:
        graph.commit_networkx(state)
    found = values(graph.run(classic.BipartiteMatching(set(range(8)))))
    for number, state in enumerate(states, 1):
        assert all(found[number][partner] == vertex for vertex, partner in found[number].items())
        assert nx.is_maximal_matching(
            state, {pair for pair in found[number].items() if pair[0] < 8}
        )


def test_semi_clusters_find_the_cliques(store):
    graph = store.create("g", False)
    graph.commit([(a, b, 0.1 if a == 3 else 1) for a, b in nx.barbell_graph(4, 0).edges])
    found = values(graph.run(classic.SemiClustering(boundary_factor=0.5)))[1]
    assert (found[0][0], found[7][0]) == ([0, 1, 2, 3], [4, 5, 6, 7])


def test_mutations_leave_the_store_alone_until_committed(store):
    graph, states = (
        store.create("g", False),
        [nx.gnm_random_graph(30, 55, seed=s) for s in range(4)],
    )
    for state in states:
        graph.commit_networkx(state)
    found = values(graph.run(classic.Peeling(3)))
    assert [found[n] for n in range(1, 5)] == [dict(nx.k_core(state, 3).degree) for state in states]
    assert graph.snapshots()["edges"].to_list() == [55] * 4
    graph.commit(**graph.mutated(classic.Peeling(2)))
    assert nx.utils.edges_equal(graph.to_networkx().edges, nx.k_core(states[-1], 2).edges)


class Rebuilds(gstar.ClassicProgram):
    aggregators = {
        "calls": gstar.Aggregator(operator.add, 0, sticky=True),
        "now": gstar.Aggregator(max),
    }

    def initial(self, id):
        return {id}

    def compute(self, vertex, messages):
        vertex.aggregate("calls", 1)
        vertex.aggregate("now", -vertex.superstep)
        if vertex.superstep == 0 and vertex.id == "a":
            vertex.add_edge("b", "c", 5)
            vertex.add_edge("b", "c", 2)
            vertex.add_vertex("b", {"reborn"})
            vertex.add_vertex("c", {"twice"})
            vertex.remove_vertex("b")
            vertex.edges["c"] *= 10
            vertex.send("new", {"hello"})
        vertex.value.update(*messages)
        if vertex.superstep == 2:
            vertex.value |= {vertex.aggregated("calls"), vertex.aggregated("now")}
            vertex.vote_to_halt()

    def vertex_conflict(self, id, values):
        return set.union(*values)

    def edge_conflict(self, src, dst, values):
        return sum(values)


def test_mutations_apply_in_pregels_order_with_handlers(store):
    toy = demo.toy(store)
    found = values(toy.run(Rebuilds()))
    assert found[1]["b"] == {"reborn", 9, -1} and found[1]["c"] == {"c", "twice", 9, -1}
    assert found[3]["new"] == {"new", "hello", 13, -1}
    assert toy.select(1).mutated(Rebuilds())["add_edges"].rows() == [("a", "c", 10), ("b", "c", 7)]
    assert toy.run(Rebuilds()).changes().height == 18


@pytest.mark.parametrize("direction", ["out", "either"])
def test_graphx_shortest_paths(store, direction):
    def send(edge):
        if edge.src_value + edge.weight < edge.dst_value:
            yield edge.dst, edge.src_value + edge.weight

    model = history(store, 2, 20)
    options = {"initial": lambda id: 0.0 if id == 0 else math.inf, "active_direction": direction}
    found = values(model.graph.pregel(math.inf, lambda _, a, b: min(a, b), send, min, **options))
    for number, state in model.snapshots.items():
        assert found[number] == dict.fromkeys(state, math.inf) | distances(state, [0])


@pytest.mark.parametrize(
    ("direction", "expected"),
    [("out", [0, 1, 2, 2]), ("in", [0, 2, 2, 2]), ("either", [0, 2, 2, 2]), ("both", [0, 1, 2, 2])],
)
def test_graphx_active_directions_and_limit(store, direction, expected):
    graph = store.create("g")
    graph.commit([(0, 1), (1, 2), (2, 3)])
    count = graph.pregel(
        0,
        lambda _, a, b: a + b,
        lambda e: [(e.dst, 1)],
        operator.add,
        initial=0,
        max_iterations=2,
        active_direction=direction,
    )
    assert count.to_polars()["value"].to_list() == expected


def test_failures_point_at_the_users_line(store):
    class Fails(gstar.ClassicProgram):
        def compute(self, vertex, messages):
            vertex.value = 1 / len(vertex.edges)

    class Endless(gstar.ClassicProgram):
        max_supersteps = 3

        def compute(self, vertex, messages):
            vertex.value = 1

    toy = demo.toy(store)
    with pytest.raises(gstar.ProgramError, match=r"ZeroDivisionError.*\n.*1 / len\(vertex.edges\)"):
        toy.run(Fails()).to_polars()
    with pytest.raises(gstar.ConvergenceError, match="not halted after 3"):
        toy.run(Endless()).to_polars()
