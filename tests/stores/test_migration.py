"""The migration of format 1 under kills, damage, older processes and read-only mounts."""

import fcntl
import json

import pytest
import xxhash

import gstar
from gstar.storage.database import Database
from gstar.storage.graph import StoredGraph
from gstar.storage.transactions import ROOT
from tests.storage import writer
from tests.stores import rows
from tests.stores.make import answers, unpacked
from tests.stores.test_samples import timed_events


@pytest.fixture
def path(tmp_path):
    return unpacked("format-1-timed", tmp_path)


@pytest.mark.parametrize("stride", [5, pytest.param(1, marks=pytest.mark.slow)])
def test_a_migration_killed_at_each_write(tmp_path, stride):
    outcomes, markers = [], []
    for copy in writer.killed_copies(unpacked("format-1", tmp_path), "open", stride):
        markers.append((copy / "gstar-format").read_text())
        with gstar.open(copy) as store:
            assert store.verify().is_empty()
            events = store.load("timed", timed_events(40, 60)).events().to_polars().rows()
            outcomes.append((answers(store), events))
    assert markers[0] == "1\n" and set(markers[1:]) == {"2\n"} and len(outcomes) > 2
    assert all(outcome == outcomes[-1] for outcome in outcomes)


def test_an_older_process_and_the_migration_keep_each_other_out(path):
    """0.1 holds a shared lock on the marker, and hashes the catalogue without a seed."""
    before = (path / "data.mdb").read_bytes()
    with (path / "gstar-format").open("rb") as marker:
        fcntl.flock(marker, fcntl.LOCK_SH)
        with pytest.raises(gstar.ConflictError, match=r"open in gstar 0\.1"):
            gstar.open(path)
        assert marker.read() == b"1\n" and (path / "data.mdb").read_bytes() == before
        fcntl.flock(marker, fcntl.LOCK_UN)
        with gstar.open(path) as store, store.backend.reading() as reading:
            root = reading.shelf.get(ROOT)
        marker.seek(0)
        assert marker.read() == b"2\n" and xxhash.xxh3_128_digest(root[16:]) != root[:16]


def test_a_read_only_store_answers_about_snapshots_and_its_backup_migrates(
    path, tmp_path, monkeypatch
):
    expected = json.loads((tmp_path / "answers.json").read_text())
    before = [(path / name).read_bytes() for name in ("data.mdb", "gstar-format")]
    monkeypatch.setattr("os.access", lambda file, mode: path not in (file, file.parent))
    with gstar.open(path) as store:
        graph = store["labelled"]
        assert answers(store) == expected and store.verify().is_empty()
        assert set(graph.where(edges="kind = 'wire'").edges().to_polars()["kind"]) == {"wire"}
        for question in (
            graph.events().to_polars,
            lambda: graph.cut(every=5).snapshots(),
            lambda: graph.between(40, None).snapshots(),
            lambda: store["windowed"].rolling(2).snapshots(),
        ):
            with pytest.raises(gstar.StoreError, match=r"needs it migrated.*gstar backup"):
                question()
        store.backup(tmp_path / "copy")
    assert before == [(path / name).read_bytes() for name in ("data.mdb", "gstar-format")]
    with gstar.open(tmp_path / "copy") as copy:
        assert answers(copy) == expected and copy["labelled"].events().to_polars().height == 15


def test_a_damaged_graph_keeps_no_other_from_migrating(path, caplog):
    database = Database(path)
    with database.reading() as reading:
        pending = StoredGraph(reading, "min").note("pending")
        block = StoredGraph(reading, "min").manifest.notes["pending"]
    with database._environment.writing() as transaction:
        transaction.put(block, pending[::-1])
    database._environment.close()
    database._marker.close()
    with gstar.open(path) as store:
        assert "'min' stays in format 1" in caplog.text
        assert store.verify()["graph"].to_list() == ["min"]
        assert store.load("sum", rows.between("sum", 45, 46)).report.rows == 3
        with pytest.raises(gstar.StoreError, match="a write needs it migrated"):
            store["min"].commit()
        store.drop("min")
        store.compact()
