"""`events`, `cut`, `between` and `layers`, on small graphs whose answers are worked by hand."""

import random
import re
from datetime import UTC, datetime

import polars as pl
import pytest

import gstar
from tests.support.model import assert_same, graphs_of

PAYMENTS = """\
id,payer,payee,amount,time,type,fee
1,ann,bob,9000,2024-01-01 09:00,wire,20
2,ann,bob,5,2024-01-01 11:00,card,1
3,bob,cy,700,2024-01-02 10:00,wire,20
4,ann,bob,40,2024-01-09 09:15,card,1
5,cy,dee,60,2024-01-09 09:15,card,2
"""
ROLES = {"src": "payer", "dst": "payee", "weight": "amount"}


@pytest.fixture
def pay(anywhere, file):
    return anywhere.load("pay", file(PAYMENTS), every="1d", combine="sum", **ROLES)


def last_edges(view, *attributes):
    return view.select("last").edges().to_polars()["src", "dst", "weight", *attributes].rows()


def ids_of(result):
    return result.to_polars()["id"].to_list()


def test_events_come_back_whole_and_in_order(sizes, pay):
    table = pay.events().to_polars()
    assert table.columns == ["time", "src", "dst", "weight", "id", "type", "fee"]
    assert table.row(0) == (datetime(2024, 1, 1, 9, tzinfo=UTC), "ann", "bob", 9000, 1, "wire", 20)
    assert table["id"].to_list() == [1, 2, 3, 4, 5]
    assert ids_of(pay.events(src="ann", dst="bob")) == [1, 2, 4]
    assert ids_of(pay.events(dst="cy")) == [3]
    assert ids_of(pay.events(vertex="cy")) == [3, 5]
    assert ids_of(pay.events(src="bob", vertex="cy")) == [3]
    assert ids_of(pay.events(start="2024-01-01 11:00", end=datetime(2024, 1, 9, 9, 15))) == [2, 3]
    assert pay.events(end="2020-01").to_polars().schema == table.schema


def test_equal_times_keep_their_load_order(anywhere, sizes):
    rng = random.Random(1)
    rows = [(rng.randrange(9), rng.randrange(9), rng.randrange(4), n) for n in range(300)]
    rows[:150] = sorted(rows[:150], key=lambda row: row[2])
    table = pl.DataFrame(rows, ["src", "dst", "time", "n"], orient="row")
    for some in table.iter_slices(110):
        graph = anywhere.load("g", some, every=2)
    expected = table.sort("time", maintain_order=True)
    assert graph.events().to_polars()[table.columns].equals(expected)


def test_a_view_has_the_events_that_count_in_it(pay):
    assert ids_of(pay.layers("card").events()) == [2, 4, 5]
    assert ids_of(pay.where(edges="type = 'wire'").events()) == [1, 3]
    assert ids_of(pay.where(edges="weight < 1000").events()) == [3, 5]
    assert ids_of(pay.subgraph(["bob", "cy", "dee"]).events()) == [3, 5]
    assert ids_of(pay.select("G2").events()) == [1, 2, 3]
    assert ids_of(pay.rolling(2).select("G3").events()) == [3]
    assert ids_of(pay.between("2024-01-01 10:00", "2024-01-09").events()) == [2, 3]
    assert ids_of(pay.cut(every="1w", where="amount > 50").events()) == [1, 3, 5]


def test_a_condition_on_an_attribute_chooses_events_before_they_merge(pay):
    assert last_edges(pay, "type")[0] == ("ann", "bob", 9045, None)
    wire = [("ann", "bob", 9000), ("bob", "cy", 700)]
    assert last_edges(pay.where(edges="type = 'wire'")) == wire
    assert last_edges(pay.where(edges=pl.col("fee") > 5)) == wire
    for both in ("type = 'card' AND weight > 42", (pl.col("weight") > 42) & (pl.col("fee") < 5)):
        assert last_edges(pay.where(edges=both)) == [("ann", "bob", 45), ("cy", "dee", 60)]
    assert pay.where(edges="type = 'wire'").snapshots()["vertices"][-1] == 4
    assert pay.layers(["wire"]).snapshots()["vertices"][-1] == 3

    mixed = "type = 'wire' OR weight > 50"
    with pytest.raises(gstar.InputError, match=r"differ in type.*cut\(where="):
        last_edges(pay.where(edges=mixed))
    assert len(last_edges(pay.subgraph(["bob", "cy", "dee"]).where(edges=mixed))) == 2


def test_under_last_only_the_layer_chooses_events(anywhere, file):
    graph = anywhere.load("g", file(PAYMENTS), every="1d", **ROLES)
    assert last_edges(graph.where(edges="fee > 5")) == [("bob", "cy", 700)]
    assert last_edges(graph.where(edges="type = 'wire'"))[0] == ("ann", "bob", 9000)
    by_fee = anywhere.load("fees", file(PAYMENTS), every="1d", layer="fee", **ROLES)
    assert last_edges(by_fee.layers([20]))[0] == ("ann", "bob", 9000)


def test_attributes_are_those_of_the_event_that_gave_the_weight(pay):
    found = {
        c: last_edges(pay.cut(combine=c), "id")[0][2:] for c in ("last", "min", "max", "count")
    }
    assert found == {"last": (40, 4), "min": (5, 2), "max": (9000, 1), "count": (3, None)}
    assert last_edges(pay.layers("card"), "fee", "id")[0] == ("ann", "bob", 45, 1, None)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"every": "1w", "window": "8d"},
        {"every": "1mo", "window": "all", "weight": "fee"},
        {"every": "6h", "window": "1d", "combine": "min", "tz": "Asia/Tokyo"},
    ],
)
def test_a_cut_equals_a_load_with_its_options(anywhere, pay, file, options):
    in_utc = re.sub(r"(:\d\d)", r"\1Z", PAYMENTS)  # a load also reads clocks in its `tz`
    loaded = anywhere.load(
        "l", file(in_utc), **{"every": "1d", "combine": "sum", **ROLES} | options
    )
    view = pay.cut(**options)
    assert view.snapshots().equals(loaded.snapshots())
    assert_same(graphs_of(view), graphs_of(loaded))
    for ask in (
        lambda g: g.sssp("ann").to_polars(),
        lambda g: g.pagerank().top(1)["vertex"],
        lambda g: g.neighbours("bob", "G1..", "both")["vertex", "weight"],
        lambda g: g.ego("cy").statistics(),
        lambda g: g.history("cy"),
    ):
        assert ask(view).equals(ask(loaded))


def test_between_is_exact_to_the_moment(pay):
    assert last_edges(pay.between(None, "2024-01-01T09:30")) == [("ann", "bob", 9000)]
    assert last_edges(pay.between("2024-01-01T09:00", "2024-01-01T11:00")) == [("ann", "bob", 9000)]
    assert last_edges(pay.between("2024-01-09", None)) == [("ann", "bob", 40), ("cy", "dee", 60)]
    assert pay.between("2024-01-03", "2024-01-04").snapshots()["vertices", "edges"].rows() == [
        (0, 0)
    ]
    weekly = pay.between("2024-01-02", None).cut(every="1w")
    assert weekly.edges().summary()["sum"].to_list() == [700, 800]


def test_filters_before_a_cut_still_apply(pay):
    view = pay.subgraph(["ann", "bob", "cy"]).layers("card").cut(every="1w", window="1w")
    assert view.edges().to_polars()["snapshot", "weight"].rows() == [(1, 5), (2, 40)]
    near = pay.ego("bob").where(edges="type = 'card'")
    assert near.select("last").vertices().to_polars()["vertex"].to_list() == ["ann", "bob", "cy"]


def test_a_date_in_a_condition_is_in_the_graphs_zone(anywhere, file):
    graph = anywhere.load("g", file(PAYMENTS), every="1d", tz="America/New_York", **ROLES)
    assert ids_of(graph.cut(where="time < '2024-01-01 10:00'").events()) == [1]
    assert ids_of(graph.cut(where="time BETWEEN '2024-01-02' AND '2024-01-03'").events()) == [3]
    assert ids_of(graph.cut(where="time >= TIMESTAMP '2024-01-09T14:15Z'").events()) == [4, 5]


@pytest.mark.parametrize("window", [None, 5, 10, 40])
def test_rolling_and_reachability_count_each_event_once(anywhere, sizes, window):
    rng = random.Random(4)
    rows = [(rng.randrange(30), rng.randrange(30), rng.randrange(100)) for _ in range(120)]
    table = pl.DataFrame(rows, ["src", "dst", "time"], orient="row")
    graph = anywhere.load("g", table, every=10, window=window)
    for combine in ("sum", "count"):
        assert graph.expanding(combine=combine).edges().summary()["sum"][-1] == len(rows)
        view = graph.cut(window=30, combine=combine)
        assert_same(graphs_of(graph.rolling(3, combine=combine)), graphs_of(view))
    own = anywhere.load("own", table, every=10, window=10)
    assert graph.reachability(0).to_polars().equals(own.reachability(0).to_polars())


def test_an_interval_counts_once_however_many_periods_it_lasts(anywhere):
    rows = pl.DataFrame({"src": 1, "dst": 2, "time": [0, 15], "end": [35, 18], "weight": [5, 2]})
    graph = anywhere.load("g", rows, every=10)
    assert graph.expanding(combine="sum").edges().to_polars()["weight"].to_list() == [5, 7, 7, 7]


def test_rows_with_times_are_kept_without_every(anywhere, file):
    graph = anywhere.load("g", file(PAYMENTS), **ROLES)
    assert graph.snapshots().height == 1 and ids_of(graph.events()) == [1, 2, 3, 4, 5]
    weekly = anywhere.load("weekly", file(PAYMENTS), every="1w", **ROLES)
    assert_same(graphs_of(graph.cut(every="1w")), graphs_of(weekly))
    assert last_edges(graph.layers("wire"))[0] == ("ann", "bob", 9000)
    assert graph.retract("id >= 4").revised == [1]
    assert last_edges(graph) == [("ann", "bob", 5), ("bob", "cy", 700)]


def test_numbers_can_be_cut_as_dates_or_in_fractions(anywhere):
    rows = pl.DataFrame({"src": [1, 2], "dst": 3, "time": [1_700_000_000, 1_700_700_001]})
    graph = anywhere.load("g", rows, every=100_000)
    weekly = anywhere.load("weekly", rows, every="1w")
    assert graph.cut(every="1w").snapshots().equals(weekly.snapshots())
    small = anywhere.load("small", rows.with_columns(time=pl.Series([1, 2])), every=1, window=1)
    assert small.cut(every=0.5, window=0.5).snapshots()["edges"].to_list() == [1, 0, 1]
    anywhere.load("small", pl.DataFrame({"src": [4], "dst": [3], "time": [1.5]}))
    assert small.events().to_polars()["time"].to_list() == [1, 1.5, 2]
    assert small.snapshots()["edges"].to_list() == [2, 1]


def test_layers_of_whole_files_and_of_what_is_committed_on_them(anywhere, file):
    mixed = file("src,dst,weight,relation\na,b,1,kin\na,b,2,work\nb,c,3,kin\n", "1.csv")
    plain = file("src,dst,weight,relation\na,b,2,work\nb,c,4,kin\n", "2.csv")
    graph = anywhere.load("g", [mixed, plain])
    graph.commit([("c", "d", 5, {"relation": "kin"})], remove_edges=[("b", "c")], parent="G1")
    assert graph.events().to_polars()["time", "weight"].rows() == [(None, 1), (None, 2), (None, 3)]
    assert graph.layers("kin").edges().to_polars()["snapshot", "src", "weight"].rows() == [
        (1, "a", 1),
        (1, "b", 3),
        (2, "b", 4),
        (3, "a", 1),
        (3, "c", 5),
    ]
    assert graph.layers("kin").snapshots()["vertices"].to_list() == [3, 2, 4]


def test_a_scenario_has_the_layers_of_its_parent(pay):
    made = pay.commit([("bob", "cy", 1, {"type": "card"})], parent="G2")
    rows = pay.layers("card").select(made).edges().to_polars()["src", "weight"].rows()
    assert rows == [("ann", 5), ("bob", 1)]


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda g: g.layers("wirr"), "no layer 'wirr' in its type. Did you mean 'wire'"),
        (lambda g: g.layers([]), "list of layers is empty"),
        (lambda g: g.cut(every=7), "needs a unit, as in 7d"),
        (lambda g: g.cut(window=7), "both be ticks, or both have units"),
        (lambda g: g.cut(every="1ms"), "would make about"),
        (lambda g: g.cut(weight="type"), "no numeric edge attribute 'type'"),
        (lambda g: g.cut(where="amont > 3"), "Did you mean 'amount'"),
        (lambda g: g.cut(where="time < 'soon'"), "'soon' is no date"),
        (lambda g: g.select("G1").cut(every="1w"), "cannot follow select"),
        (lambda g: g.between("2024-02-01", "2024-01-01"), "ends before it starts"),
        (lambda g: g.between(5, None), "the times are dates"),
        (lambda g: g.events(src="anne").to_polars(), "Did you mean 'ann'"),
        (lambda g: g.events().top(3), "top applies to"),
    ],
)
def test_mistakes_are_named(pay, ask, message):
    with pytest.raises(gstar.GStarError, match=message):
        ask(pay)


def test_a_graph_without_events_says_so(anywhere):
    graph = anywhere.create("g")
    graph.commit([(1, 2)])
    assert graph.events().to_polars().is_empty()
    with pytest.raises(gstar.InputError, match="no events with times"):
        graph.cut(every=1)
    with pytest.raises(gstar.InputError, match="has no layers"):
        graph.layers("a")
