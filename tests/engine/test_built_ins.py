"""Built-in programs are traced once; users' programs at every call."""

import itertools

import pytest

import gstar
from gstar import demo
from gstar.algorithms.pagerank import PageRank
from gstar.algorithms.sssp import ShortestPaths
from gstar.engine.compiler.tracing import Tracer


@pytest.fixture
def graph(tmp_path):
    with gstar.open(tmp_path / "s.gstar") as store:
        graph = store.create("g")
        graph.commit([("a", "b", 2.0), ("b", "c", 1.0), ("c", "a", 4.0), ("a", "c", 5.0)])
        yield graph


def test_another_source_damping_or_graph_is_not_traced(graph, tmp_path, monkeypatch):
    with gstar.open(tmp_path / "other.gstar") as store:
        toy = demo.toy(store)["last"]
        toy.sssp("a").summary()
    graph.sssp("a").summary()
    graph.pagerank(damping=0.85).summary()
    monkeypatch.setattr(Tracer, "fields", None)
    assert graph.sssp("b").to_polars().sort("vertex")["distance"].to_list() == [5, 0, 1]
    assert graph.pagerank(damping=0).to_polars()["score"].to_list() == pytest.approx([1 / 3] * 3)


def test_shared_rules_answer_as_those_that_are_traced_afresh(graph):
    settings = itertools.product((0.5, 0.9), ((None, None), ({"a": 1.0}, 3), ({"b": 1.0}, 5)))
    for damping, (shares, iterations) in settings:
        shared = graph.pagerank(damping=damping, personalization=shares, iterations=iterations)
        fresh = graph.run(PageRank(damping, 1e-6, None, shares, iterations))
        assert shared.to_polars().equals(fresh.to_polars())


def test_a_users_subclass_of_a_built_in_sees_its_edits(graph):
    class Tolls(ShortestPaths):
        toll = 0

        def message(self, value, edge):
            return value + edge.weight + self.toll

    for Tolls.toll, farthest in ((0, 3), (10, 15)):
        assert graph.run(Tolls("a", "weight")).summary()["max"].item() == farthest
