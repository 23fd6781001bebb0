"""Splits by METIS."""

from random import Random

import networkx as nx
import polars as pl
import pytest

import gstar
from gstar.storage.dictionary import by_hash
from tests.support.model import history, values


@pytest.mark.parametrize("directed", [True, False])
def test_splits_change_no_answer(tmp_path, sizes, directed):
    with (
        gstar.open(tmp_path / "a", segment_bytes=2000, group_size=8) as small,
        gstar.open(tmp_path / "b") as plain,
    ):
        model, whole = (
            history(store, 1, 40, directed, size=60, attributes=True) for store in (small, plain)
        )
        model.check()
        assert values(model.graph.sssp(0)) == values(whole.graph.sssp(0))
        segments = model.graph.segments()
        assert segments["part"].n_unique() > 1 and segments["group"].max() == 5
        assert segments.filter(pl.col("vertices") > 1, pl.col("bytes") > 2000).is_empty()
        assert small.verify().is_empty()


@pytest.mark.parametrize(
    "state",
    [nx.grid_2d_graph(120, 120), nx.planted_partition_graph(2, 1000, 0.01, 0.0003, seed=1)],
    ids=["grid", "communities"],
)
def test_a_split_is_balanced_and_cuts_far_fewer_edges_than_a_hash(tmp_path, state):
    shuffled = dict(zip(state, pl.int_range(len(state), eager=True).shuffle(1), strict=True))
    edges = pl.DataFrame(
        [(shuffled[a], shuffled[b]) for a, b in state.edges], ["src", "dst"], orient="row"
    )
    with gstar.open(tmp_path / "s") as store:
        size = store.load("g", edges).segments()["bytes"].item()
    with gstar.open(tmp_path / "s", segment_bytes=size - 1) as store:
        halves = store["g"].segments()
    assert halves.height == 2 and halves["edges"].max() < 1.15 * halves["edges"].min()
    assert 5 * halves["cut"].sum() <= (by_hash(edges["src"], 2) != by_hash(edges["dst"], 2)).sum()


def test_a_hub_over_the_limit_and_segments_without_edges(tmp_path):
    with gstar.open(tmp_path / "s", segment_bytes=1024) as store:
        graph = store.create("g")
        graph.commit([(0, n, n**0.5) for n in range(1, 900)])
        parts = graph.segments()
        graph.commit(add_vertices=[(-n, {"x": n**0.5}) for n in range(1, 900)])
        assert parts.filter(pl.col("bytes") > 1024)["vertices", "edges"].rows() == [(1, 899)]
        assert graph.segments().filter(pl.col("bytes") > 1024).height == 1
        assert graph.sssp(0).summary()["count"].to_list() == [900, 900]


def test_unchanged_snapshots_store_next_to_nothing(store):
    graph = store.create("g")
    graph.commit([(n, n * n % 5003, n) for n in range(5000)])
    before = store.info()["bytes"].item()
    for _ in range(100):
        graph.commit()
    sizes = store.info().row(0, named=True)
    assert sizes["bytes"] - before < 100 * 50 and sizes["separate_bytes"] > 50 * sizes["bytes"]
    assert graph.segments()["tag"].to_list() == ["<G1..G64>", "<G65..G101>"]


def test_a_grid_with_many_versions_of_each_edge_is_still_cut_well(tmp_path, monkeypatch):
    monkeypatch.setattr("gstar.storage.splitting.SAMPLE_EDGES", (1000, 100_000))
    grid = nx.convert_node_labels_to_integers(nx.grid_2d_graph(50, 50))
    with gstar.open(tmp_path / "s") as store:
        graph = store.create("g")
        random = Random(1)
        for _ in range(4):
            graph.commit([(*edge, random.random()) for edge in grid.edges])
        size = graph.segments()["bytes"].item()
    with gstar.open(tmp_path / "s", segment_bytes=size - 1) as store:
        halves = store["g"].select("last").segments()
    assert halves.height == 2 and halves["cut"].sum() < 100
