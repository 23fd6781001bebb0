"""SQL: golden scripts, errors and limits."""

import os
import threading
from pathlib import Path

import pytest
from polars.testing import assert_frame_equal

import gstar
from gstar import demo
from tests.support.model import history

SCRIPTS = sorted(Path(__file__).with_name("golden").glob("*.txt"))


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)
def test_golden(anywhere, script):
    """A script is a query, its plan and its result. GSTAR_REWRITE=1 writes the last two anew."""
    demo.toy(anywhere)
    sql = script.read_text().partition("\n--\n")[0].strip()
    plan = "\n".join(anywhere.query(f"EXPLAIN {sql}")["plan"])
    found = f"{sql}\n--\n{plan}\n--\n{anywhere.query(sql).write_csv(float_precision=4)}"
    if os.environ.get("GSTAR_REWRITE"):
        script.write_text(found)
    assert found == script.read_text()


@pytest.mark.parametrize("directed", [True, False])
def test_functions_give_the_librarys_tables(store, sizes, directed):
    graph = history(store, 3, 30, directed, attributes=True).graph
    for call, expected in {
        "snapshots('g')": graph.snapshots(),
        "diff('g', 'G2', 9)": graph.diff(2, 9),
        "edges('g', vertices => 'age > 0')": graph.where(vertices="age > 0").edges().to_polars(),
        "vertices('g')": graph.degrees()
        .to_polars()
        .join(graph.vertices().to_polars(), ["snapshot", "vertex"]),
        "pagerank('g', personalization => {'1': 2}, movers => 2)": graph.pagerank(
            personalization={1: 2}
        ).movers(2),
        "bfs('g', [0, 1], route_changes => 5)": graph.bfs([0, 1]).route_changes(5),
        "communities('g', ego => 1, events => true)": graph.ego(1).communities().events(),
    }.items():
        assert_frame_equal(store.query(f"SELECT * FROM {call}"), expected, check_row_order=False)


def test_time_predicates_are_pushed(store):
    demo.growing(store, days=20, daily=50)
    sql = """SELECT count(*) FROM pagerank('growing')
        WHERE start >= '2024-01-18' AND "end" <= DATE '2024-01-20'"""
    assert "<G18,G19>" in store.query(f"EXPLAIN {sql}")["plan"][2]
    assert (
        store.query(sql).item() == store["growing"].select("G18..G19").snapshots()["vertices"].sum()
    )


def test_an_algorithm_named_twice_runs_once(store, tiny):
    graph = history(store, 1, 30).graph
    plan = "\n".join(
        store.query("EXPLAIN ANALYZE FROM hits('g') a JOIN hits('g') b USING (snapshot, vertex)")[
            "plan"
        ]
    )
    assert (
        "once for 2 uses" in plan
        and plan.count(f"rows: {graph.snapshots()['vertices'].sum()},") == 2
    )


def test_parameters_are_values(anywhere):
    demo.toy(anywhere)
    attack = "a' OR true --"
    assert anywhere.query(
        "SELECT ? AS x, max(hops) FROM bfs(?, ?) WHERE vertex <> ?", [attack, "toy", "b", attack]
    ).rows() == [(attack, 2)]
    assert (
        anywhere.query(
            "SELECT count(*) FROM edges($g) WHERE src = $v", {"g": "toy", "v": attack}
        ).item()
        == 0
    )


@pytest.mark.parametrize(
    ("sql", "place", "message"),
    [
        ("SELECT *\nFROM pagerank('tyo')", (2, 15), "Did you mean 'toy'"),
        ("SELECT * FROM pagernk('toy')", (1, 15), "Did you mean pagerank"),
        ("SELECT * FROM sssp('toy', sorce => 'a')", (1, 27), "Did you mean source"),
        ("SELECT * FROM sssp('toy')", (1, 15), "needs the argument source"),
        ("SELECT * FROM sssp('toy', source => 'A')", (1, 27), "never had a vertex 'A'"),
        (
            "SELECT 'é' FROM pagerank('toy', tol => 0.1) WHERE scor > 0",
            (1, 51),
            'Did you mean "score"',
        ),
        ("EXPLAIN SELECT avg(outdegree) FROM vertices('toy')", (1, 20), "out_degree"),
        ("SELECT * FROM toy", (1, 15), "no table toy"),
        ("SELECT 'é', 1.5, src::INT FROM edges('toy')", (1, 21), "Could not convert"),
        ("SELECT sum(src::INT) FROM edges('toy');", (1, 15), "Could not convert"),
        ("SELECT 1 +", (1, 10), "Syntax error"),
        ("FROM edges(1 + 1)", (1, 12), "not a constant"),
        ("SELECT ?", (1, 8), "has no value"),
        ("SELECT " + "(" * 99 + "1" + ")" * 99, (1, 40), "nest at most"),
    ],
)
def test_errors_show_their_place(anywhere, sql, place, message):
    demo.toy(anywhere)
    with pytest.raises(gstar.QueryError, match=message) as caught:
        anywhere.query(sql)
    assert (caught.value.line, caught.value.column) == place
    assert str(caught.value).endswith("\n" + " " * (place[1] - 1) + "^")


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM read_csv('{file}')",
        "SELECT * FROM '{file}'",
        "SELECT (SELECT content FROM read_text('{file}'))",
        "COPY (SELECT 1) TO '{file}'",
        "SELECT 1; COPY (SELECT 1) TO '{file}'",
        "ATTACH '{file}'",
        "LOAD json",
        "SET threads = 1",
        "SELECT current_setting('temp_directory')",
        "FROM duckdb_settings()",
        "WITH x AS (FROM '{file}'), \"{file}\" AS (SELECT 1) FROM x",
        "SELECT 1" + " " * 100_000,
    ],
    ids=range(12),
)
def test_queries_reach_nothing_but_graphs(store, file, sql):
    path = file("secret\n1\n")
    with pytest.raises(gstar.QueryError):
        store.query(sql.format(file=path))
    assert path.read_text() == "secret\n1\n"


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT sum(range % 7) FROM range(1000000000000)",
        "FROM pagerank('toy', iterations => 999999999)",
    ],
)
def test_time_limit_and_cancel(store, sql):
    demo.toy(store)
    with pytest.raises(gstar.LimitError, match=r"over 0.2 s"):
        store.query(sql, timeout=0.2)
    watch = gstar.Watch()
    threading.Timer(0.2, watch.cancel).start()
    with pytest.raises(gstar.CancelledError), watch.active():
        store.query(sql)
