"""Layers and windows of real logs, against Polars and, where it is installed, Raphtory."""

import zipfile
from datetime import timedelta

import polars as pl
import pytest

import gstar

CARRIERS = ["AA", "UA"]


@pytest.fixture(scope="module")
def flights(shared_data):
    with zipfile.ZipFile(shared_data / "nycflights13" / "flights.csv.zip") as archive:
        content = archive.read("flights.csv")
    table = pl.read_csv(content, null_values="NA").drop_nulls("air_time")
    time = pl.col("time_hour").str.to_datetime(time_zone="UTC")
    return table.select("carrier", "flight", src="origin", dst="dest", weight="air_time", time=time)


@pytest.fixture(scope="module")
def graphs(flights, shared_data, tmp_path_factory):
    """The flights arrive a month at a time, out of order."""
    with gstar.open(tmp_path_factory.mktemp("public") / "s.gstar") as store:
        for month in (1, 7, 3, 11, 12, 2, 10, 9, 4, 6, 5, 8):
            rows = flights.filter(pl.col("time").dt.month() == month)
            store.load("flights", rows, every="1w", combine="sum", layer="carrier")
        store.load("college", shared_data / "snap" / "CollegeMsg.txt.gz", every="1w", window="4w")
        yield store


def rows_of(view, *columns):
    return view.edges().to_polars().select("src", "dst", *columns).sort("src", "dst").rows()


@pytest.mark.parametrize("combine", ["sum", "count", "min"])
def test_layers_and_windows_match_polars(graphs, flights, combine):
    view = graphs["flights"].layers(CARRIERS).cut(every="1mo", window="45d", combine=combine)
    weight = {"sum": pl.sum("weight"), "count": pl.len(), "min": pl.min("weight")}[combine]
    periods = view.snapshots()["snapshot", "end"].rows()
    assert len(periods) == 13
    for number, end in periods:
        inside = pl.col("time").is_between(end - timedelta(days=45), end, "left")
        chosen = flights.filter(inside, pl.col("carrier").is_in(CARRIERS))
        expected = chosen.group_by("src", "dst").agg(weight).sort("src", "dst")
        assert rows_of(view.select(number), "weight") == expected.rows()


def test_the_quickest_flight_keeps_its_own_number(graphs, flights):
    ordered = flights.sort("time", maintain_order=True).reverse()
    quickest = ordered.sort("weight", maintain_order=True).unique(["src", "dst"], keep="first")
    columns = "weight", "carrier", "flight"
    expected = quickest.select("src", "dst", *columns).sort("src", "dst").rows()
    assert rows_of(graphs["flights"].cut(combine="min").select("last"), *columns) == expected


def test_overlapping_windows_count_each_message_once(graphs, shared_data):
    college = graphs["college"]
    assert college.expanding(combine="sum").edges().summary()["sum"][-1] == 59_835
    path = shared_data / "snap" / "CollegeMsg.txt.gz"
    weekly = graphs.load("weekly", path, every="1w", window="1w")
    assert college.reachability(9).to_polars().equals(weekly.reachability(9).to_polars())


def test_layers_and_windows_match_raphtory(graphs, flights):
    peer = pytest.importorskip("raphtory").Graph()
    peer.load_edges(flights, "time", "src", "dst", properties=["weight"], layer_col="carrier")
    view = graphs["flights"].cut(every="1mo", window="10d", combine="count").layers(CARRIERS)
    for number, end in view.snapshots()["snapshot", "end"].rows():
        window = peer.window(end - timedelta(days=10), end).layers(CARRIERS)
        counts = [(e.src.name, e.dst.name, len(e.explode())) for e in window.edges]
        assert rows_of(view.select(number), "weight") == sorted(counts)
        vertices = view.select(number).vertices().to_polars()["vertex"]
        assert set(vertices) == {node.name for node in window.nodes}
