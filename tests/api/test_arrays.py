"""`to_arrays`, against NetworkX."""

from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

import gstar
from tests.support.model import distances, history, id_key


@pytest.mark.parametrize("directed", [True, False])
def test_arrays_equal_the_snapshots(anywhere, sizes, directed):
    model = history(anywhere, 2, 24, directed, text=directed, attributes=True)
    view, source = model.graph.select("G2..G9,G12..G24"), "v1" if directed else 1
    states = {n: model.snapshots[n] for n in view.snapshots()["snapshot"]}
    everyone = sorted({vertex for state in states.values() for vertex in state}, key=id_key)
    for given in (None, everyone[::-2]):
        arrays = view.to_arrays([model.graph.bfs(source), "age"], vertices=given, fill=-1)
        ids = arrays.vertices.to_list()
        assert ids == (given or everyone) and arrays.snapshots.tolist() == list(states)
        assert arrays.feature_names == ["hops", "age"] and arrays.features.dtype == np.float32
        for at, state in enumerate(states.values()):
            hops, ages = distances(state, [source], lambda *_: 1), dict(state.nodes("age", -1))
            assert arrays.present[at].tolist() == [vertex in state for vertex in ids]
            assert arrays.features[at].tolist() == [[hops.get(v, -1), ages.get(v, -1)] for v in ids]
            index, weights = arrays.edge_indices[at], arrays.edge_weights[at]
            assert (index.dtype, index.shape) == (np.int64, (2, len(weights)))
            assert index.flags.c_contiguous
            found = [(ids[a], ids[b], w) for a, b, w in zip(*index, weights, strict=True)]
            edges = state.subgraph(ids).to_directed().edges(data="weight")
            assert sorted(found) == sorted((a, b, np.float32(w)) for a, b, w in edges)


def test_names_tables_and_empty_graphs(store):
    graph = store.create("g")
    assert graph.to_arrays(graph.degrees()).features.shape == (0, 0, 3)
    graph.commit([(1, 2, 5)])
    labels = pl.DataFrame({"snapshot": [1, 9], "vertex": ["2", "1"], "bad": True})
    arrays = graph.to_arrays({"d": graph.degrees(), "label": labels}, weight=None)
    assert arrays.feature_names == ["d_degree", "d_in_degree", "d_out_degree", "label"]
    assert arrays.features.tolist() == [[[1, 0, 1, 0], [1, 1, 0, 1]]]
    assert arrays.edge_weights[0].tolist() == [1]


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda g: g.to_arrays(g.components()), "names groups"),
        (lambda g: g.to_arrays(g.edges()), "A feature cannot be"),
        (lambda g: g.to_arrays([3]), "A feature cannot be 3"),
        (lambda g: g.to_arrays("age"), "no numeric vertex attribute 'age'"),
        (lambda g: g.to_arrays(weight="toll"), r"\(2, 3\) has no toll"),
        (lambda g: g.to_arrays(vertices=[1, 2, 1]), "spare 1"),
    ],
)
def test_mistakes_are_named(store, ask, message):
    graph = store.create("g")
    graph.commit([(1, 2, 1, {"toll": 1}), (2, 3)])
    with pytest.raises(gstar.GStarError, match=message):
        ask(graph)


def test_more_than_the_memory_is_refused(store, monkeypatch):
    graph = store.create("g")
    graph.commit([(1, 2)])
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=10))
    with pytest.raises(gstar.LimitError, match="with select"):
        graph.to_arrays()
