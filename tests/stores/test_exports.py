"""Exports of gstar 0.1 load, and the graphs of its stores can be exported."""

from pathlib import Path

import pytest

import gstar
from tests.stores import rows
from tests.stores.make import unpacked
from tests.support.model import assert_same, graphs_of


def test_an_export_of_the_first_release_loads(store):
    """`export-1.parquet` is of these commits."""
    graph = store.create("g", directed=False)
    graph.commit([(1, 2, 3, {"kind": "a"})], add_vertices=[(7, {"age": 2})])
    graph.commit([(2, 3)])
    graph.commit([(9, 3)], parent=1, name="if")
    graph.commit(remove_edges=[(1, 2)])
    graph.drop_snapshots("G2")
    old = store.load("old", Path(__file__).with_name("export-1.parquet"))
    assert old.commit() == graph.commit()
    assert_same(graphs_of(old), graphs_of(graph))
    assert old.snapshots(details=True).equals(graph.snapshots(details=True))


def test_every_migrated_graph_is_exported_whole(store, tmp_path):
    with gstar.open(unpacked("format-1-timed", tmp_path)) as old:
        for name in old.graphs():
            old[name].export(tmp_path / "g.parquet")
            copy = store.load(name, tmp_path / "g.parquet")
            assert_same(graphs_of(copy), graphs_of(old[name]))
            assert copy.describe().events == old[name].describe().events
        for one in (old, store):
            one.load("sum", rows.between("sum", rows.LOADED, 70))
        assert store["sum"].snapshots().equals(old["sum"].snapshots())


def test_a_store_that_cannot_be_migrated_exports_its_snapshots(store, tmp_path, monkeypatch):
    path = unpacked("format-1-timed", tmp_path)
    monkeypatch.setattr("os.access", lambda file, mode: path not in (file, file.parent))
    with gstar.open(path) as old:
        for name, view in (("all", old["sum"]), ("some", old["sum"]["G2..G3"])):
            view.export(tmp_path / "g.parquet")
            assert_same(graphs_of(store.load(name, tmp_path / "g.parquet")), graphs_of(view))
    with pytest.raises(gstar.ConflictError, match="Load all the events"):
        store.load("all", rows.between("sum", rows.LOADED, 70))
