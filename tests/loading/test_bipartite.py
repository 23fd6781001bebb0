"""Two kinds of vertex whose numbers overlap."""

import networkx as nx
import pytest

import gstar
from tests.support.remedies import refusal

RATINGS = "user_id,item_id,time,type\n1,2,0,buy\n2,1,10,view\n1,1,20,buy\n"


def sides(view):
    rows = view.vertices().to_polars()
    assert rows.height
    return dict(rows["vertex", "side"].iter_rows())


def test_the_sides_hold_in_appends_cuts_copies_and_exports(anywhere, file, tmp_path):
    anywhere.load("g", file(RATINGS), every=10, window=10, bipartite=True)
    graph = anywhere.load("g", file("item_id,user_id,time,type\n3,user:2,30,buy\n", "more.csv"))
    assert graph.snapshots()["vertices"].to_list() == [2, 2, 2, 2]
    expected = {id: id[:4] for id in ("user:1", "user:2", "item:1", "item:2", "item:3")}
    graph.export(tmp_path / "all.parquet")
    copy = anywhere.load("copy", tmp_path / "all.parquet")
    saved = graph.cut(every=20, window=20).save("saved")
    for view in (graph, graph.cut(every=5), graph.rolling(2), copy, saved, saved.cut(every=10)):
        assert sides(view) == expected
    assert sides(saved.layers("view")) == {"user:2": "user", "item:1": "item"}
    assert sides(graph.where(vertices="side = 'user'")).keys() == {"user:1", "user:2"}
    for name in ("copy", "saved"):
        more = anywhere.load(name, file("user_id,item_id,time\n7,7,40\n", "last.csv"))
        assert sides(more.select("last")) == {"user:7": "user", "item:7": "item"}
    graph.export(tmp_path / "g.graphml")
    written = nx.read_graphml(tmp_path / "g.graphml").nodes(data="side")
    assert dict(written) == {"user:2": "user", "item:3": "item"}


def test_konects_bipartite_files(store, file):
    path = file("% bip unweighted\n1 1\n1 2\n", "out.clubs")
    graph = store.load("g", path)
    assert sides(graph) == {"left:1": "left", "right:1": "right", "right:2": "right"}
    assert not graph.directed
    assert store.load("one kind", path, bipartite=False).report.vertices == 2
    with pytest.raises(gstar.InputError, match="the rows before it were not"):
        store.load("one kind", file("% bip unweighted\n3 3\n", "out.more"))


@pytest.mark.parametrize("first", [True, False])
def test_a_graph_keeps_its_answer(store, file, first):
    store.load("g", file(RATINGS), every=10, bipartite=first)
    more = file("user_id,item_id,time\n5,5,30\n", "more.csv")
    with pytest.raises(gstar.ConflictError, match=f"has bipartite={first}"):
        store.load("g", more, bipartite=not first)
    assert store.load("g", more).report.vertices == (6 if first else 3)


@pytest.mark.parametrize(
    "table", ["itemId,title\n1,Up\n", "id,side,title\n1,item,Up\n", "id,title\nitem:1,Up\n"]
)
def test_a_vertex_table_says_its_side(store, file, table):
    graph = store.load("g", file(RATINGS), bipartite=True, vertices=file(table, "items.csv"))
    rows = graph.vertices().to_polars().drop_nulls("title")
    assert rows["vertex", "side", "title"].rows() == [("item:1", "item", "Up")]


def test_a_vertex_table_of_either_side_is_refused(store, file):
    table = file("id,title\n1,Up\n", "items.csv")
    assert "user_id or item_id" in refusal(store, file(RATINGS), bipartite=True, vertices=table)


def test_batches_of_events_keep_the_sides(server, file):
    with server.client() as remote:
        graph = remote.load("shop", file(RATINGS), every=10, bipartite=True)
        with server.http() as http:
            answer = http.post("/graphs/shop/events", json=[{"src": 9, "dst": 9, "time": 21}])
        assert answer.is_success, answer.text
        assert sides(graph).items() >= {("user:9", "user"), ("item:9", "item")}
