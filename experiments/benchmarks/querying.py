"""SQL against the same query on one snapshot, against DuckDB alone, and against the library."""

from functools import partial

import duckdb

import gstar
from experiments.benchmarks.clock import against, seconds
from experiments.benchmarks.workloads import GRAPH, prepare

SAMPLED = 10
_OURS = {
    "Degree histogram": (
        "SELECT snapshot, out_degree, count(*) FROM vertices('g'{}) WHERE vertex % 2 = 0 AND "
        "out_degree > 0 GROUP BY ALL"
    ),
    "Average degree": "SELECT snapshot, avg(out_degree) FROM vertices('g'{}) GROUP BY ALL",
}
_JOIN = "FROM snapshots JOIN {} ON first <= snapshot AND snapshot < stop"
_THEIRS = {
    "Degree histogram": (
        "SELECT snapshot, d, count(*) FROM (SELECT snapshot, src, count(*) AS d "
        f"{_JOIN.format('edges')} WHERE src % 2 = 0 GROUP BY ALL) GROUP BY ALL"
    ),
    "Average degree": (
        f"SELECT snapshot, e / v FROM (SELECT snapshot, count(*) AS e {_JOIN.format('edges')} "
        f"GROUP BY 1) JOIN (SELECT snapshot, count(*) AS v {_JOIN.format('vertices')} GROUP BY 1) "
        "USING (snapshot)"
    ),
}
_RANKED = (
    "FROM pagerank('g') QUALIFY row_number() OVER (PARTITION BY snapshot ORDER BY score DESC) <= 10"
)


def _rows(connection: duckdb.DuckDBPyConnection, sql: str) -> list[tuple[object, ...]]:
    return connection.sql(sql).fetchall()


def figures(scale: float) -> dict[str, str]:
    workload = prepare("paper", scale)
    found = {}
    plain = duckdb.connect()
    plain.execute("SET enable_progress_bar = false")
    plain.register("history", workload.history.collect())
    plain.execute("CREATE TABLE edges AS FROM history")
    plain.execute(
        "CREATE TABLE vertices AS SELECT min(first) AS first, max(stop) AS stop FROM edges, "
        "unnest([src, dst]) ends(v) GROUP BY v"
    )
    plain.execute(
        f"CREATE TABLE snapshots AS SELECT range AS snapshot FROM range({250 // SAMPLED}, 501, "
        f"{500 // SAMPLED})"
    )
    with gstar.open(workload.store) as store:
        for name, sql in _OURS.items():
            every, last = (
                seconds(partial(store.query, sql.format(s))) for s in ("", ", snapshots => 'last'")
            )
            joined = partial(_rows, plain, _THEIRS[name])
            if not set(joined()) <= set(store.query(sql.format("")).rows()):
                raise AssertionError(f"{name} differs from DuckDB's")
            theirs = seconds(joined, 1, warm=False) * 500 / SAMPLED
            found[f"{name}: 500 snapshots against the last"] = against(every, last)
            found[f"{name}: DuckDB's join, scaled from {SAMPLED} snapshots, against ours"] = (
                against(theirs, every)
            )
    for share in (scale / 100, scale):
        with gstar.open(prepare("paper", share).store) as store:
            summary = "SELECT snapshot, count(*), avg(distance) FROM sssp('g', 0) GROUP BY ALL"
            for name, sql, call in (
                ("SSSP summary", summary, store[GRAPH].sssp(0).summary),
                ("PageRank top 10", _RANKED, store[GRAPH].pagerank().top),
            ):
                found[f"{name}, {share * 10:g}M edges: SQL against the library"] = against(
                    seconds(partial(store.query, sql)), seconds(call)
                )
    return found
