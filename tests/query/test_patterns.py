"""`match` against brute force, which tries every assignment of vertices and of events."""

import random
from collections import Counter, defaultdict
from itertools import permutations, product
from types import SimpleNamespace

import polars as pl
import pytest

import gstar
from gstar_query.patterns import parse_pattern

VERTICES = ["ann", "bob", "cy", "di", "ed", "flo"]
CYCLE = "(a)-[x]->(b)-[y]->(c)-[z]->(a)"

CASES = [  # a pattern, and `where` in SQL and in Python
    ("(a)-[x]->(b)", None, None),
    ("(a)-->(a)", None, None),
    ("(a)--(b)", None, None),
    ("(a)-[x]-(a)-[y]-(b)", None, None),
    ("(a)-->(b)<--(c)", "a < c", "a < c"),
    ("(a)-->(b)-->(c)", "c = 'ann'", "c == 'ann'"),
    ("(a)-->()-->(c)", "1 = 1", None),
    ("(a)-[x]->(b)-[y]->(a)", None, None),
    ("(a)-->(b)-->(c)-->(a)", None, None),
    ("(a)--(b)--(c)--(a)", "b <> 'cy'", "b != 'cy'"),
    (CYCLE, "y.weight >= 0.9 * x.weight AND z.fee < 3", "y.weight >= 0.9 * x.weight and z.fee < 3"),
    ("(a)-[x:wire]->(b), (a)-[:card|cash]-(b)", None, None),
    ("(a)-->(b), (c)-[y]->(d), (d)<--(a)", "y.weight = 1", "y.weight == 1"),
    ("(a)-->(b)-->(c)-->(d)-->(a), (a)--(c)", None, None),
    ("(a)-[x]-(b)<-[y:wire]-(c)--(a)", "b = 'ed'", "b == 'ed'"),
    ("(a)-[p*1..3]->(b)", None, None),
    ("(a)<-[p*2..4]-(b)", "b = 'bob'", "b == 'bob'"),
    ("(a)-[p:wire*..3]-(b)", "a IN ('ann', 'cy')", "a in ('ann', 'cy')"),
    ("(a)-[x]->(b)-[p*1..2]->(c)", "p.hops <> x.fee", "p.hops != x.fee"),
    ("(a)-[x]->(b), (c)-[p*1..3]->(b)", None, None),
    ("(a)-[x]->(b)-[p*1..3]->(a)", None, None),
    ("(a)-[p*1..4]->(a)", None, None),
]
IN_SNAPSHOTS_ONLY = [("(a)-[p*1..2]->(b)<-[*2]-(c)-->(d)", "c = 'di'", "c == 'di'")]


def random_log(seed, count):
    """With ties, self-loops, layers and intervals."""
    rng = random.Random(seed)
    rows = []
    for _ in range(count):
        time = rng.randrange(24)
        rows.append(
            {
                "src": rng.choice(VERTICES),
                "dst": rng.choice(VERTICES),
                "time": time,
                "end": time + rng.randrange(1, 9),
                "weight": float(rng.randrange(1, 4)),
                "type": rng.choice(["wire", "wire", "card", "cash"]),
                "fee": rng.randrange(4),
            }
        )
    return pl.DataFrame(rows).drop(["end"] * (seed % 2))


def arcs_of(edge, rows, directed):
    """The rows that lead from the edge's left vertex to its right one, by those two."""
    arcs = defaultdict(list)
    for row in rows:
        ways = {"->": {(row.src, row.dst)}, "<-": {(row.dst, row.src)}}
        for ends in ways.get(edge.arrow if directed else "--") or ways["->"] | ways["<-"]:
            arcs[ends].append(row)
    return arcs


def fewest_hops(arcs, source, target, most, may_follow):
    """Extends every walk, hop by hop. A walk is known by its vertex and first and last rows."""
    walks = {(source, None, None)}
    for hops in range(1, most + 1):
        walks = {
            (head, first or row, row)
            for vertex, first, last in walks
            for head in VERTICES
            for row in arcs.get((vertex, head), ())
            if may_follow(first, last, row)
        }
        if any(vertex == target for vertex, _, _ in walks):
            return hops
    return 0


class Row(SimpleNamespace):
    __hash__ = object.__hash__


def rows_of(result):
    return [Row(**row) for row in result.to_polars().iter_rows(named=True)]


def brute_force(text, test, rows_by_layers, directed, within=None):
    """Each match, as its names and their values."""
    pattern = parse_pattern(text)
    arcs = [arcs_of(edge, rows_by_layers(edge.layers), directed) for edge in pattern.edges]

    def extended(vertices, bound):
        if len(bound) == len(arcs):
            yield bound
            return
        edge, own = pattern.edges[len(bound)], arcs[len(bound)]
        ends = vertices[edge.left], vertices[edge.right]

        def may_follow(first, last, row):
            first, last = (bound[0], last or bound[-1]) if bound else (first, last)
            return within is None or not last or last.time < row.time <= first.time + within

        if edge.hops:
            hops = fewest_hops(own, *ends, edge.hops[1], may_follow)
            options = [Row(hops=hops)] * (hops >= edge.hops[0])
        else:
            options = [row for row in own.get(ends, ()) if may_follow(None, None, row)]
        for row in options if edge.name or within is not None else options[:1]:
            yield from extended(vertices, [*bound, row])

    for vertices in permutations(VERTICES, len(pattern.vertices)):
        for bound in extended(vertices, []):
            names = dict(zip(pattern.vertices, vertices, strict=True))
            names |= {edge.name: row for edge, row in zip(pattern.edges, bound, strict=True)}
            if not test or eval(test, {}, names):
                yield names


def as_row(names, columns):
    pieces = (column.partition("_") for column in columns)
    return tuple(getattr(names[name], field) if field else names[name] for name, _, field in pieces)


def suited(cases, directed):
    return [case for case in cases if directed or case[0] != "(a)-[p*1..4]->(a)"]


@pytest.fixture(params=[(0, True, "tiny"), (1, True, "store"), (3, False, "tiny")], ids=str)
def setting(request):
    """A seed, and whether the graph is directed. Two of them have tiny internal sizes."""
    request.getfixturevalue(request.param[2])
    return request.param[:2]


def test_events_match_brute_force(store, setting):
    seed, directed = setting
    graph = store.load("g", random_log(seed, 70), every=4, window=4, directed=directed)
    view = graph["G2..G5"].where(edges="fee > 0") if seed == 1 else graph
    events = rows_of(view.events())

    def in_layers(layers):
        return [event for event in events if not layers or event.type in layers]

    total = 0
    for (text, where, test), within in product(suited(CASES, directed), (2, 11)):
        found = view.match(text, within, where).to_polars()
        expected = brute_force(text, test, in_layers, directed, within)
        assert Counter(found.rows()) == Counter(as_row(m, found.columns) for m in expected), text
        total += found.height
    assert total > 500


def test_snapshots_match_brute_force(store, setting):
    seed, directed = setting
    graph = store.load("g", random_log(seed, 70), every=3, window=9, directed=directed)
    view = graph.cut(every=2, window=7)[[1, 2, 3, 6, 7, 9]] if seed == 1 else graph
    numbers = view.snapshots()["snapshot"].to_list()
    layered = {(): rows_of(view.edges())}
    layered |= {
        names: rows_of(view.layers(names).edges()) for names in [("wire",), ("card", "cash")]
    }
    for text, where, test in suited(CASES + IN_SNAPSHOTS_ONLY, directed):
        result = view.match(text, where=where)
        found = result.to_polars().drop("start", "end")
        columns = found.columns[1:]
        expected = Counter(
            (number, *as_row(names, columns))
            for number in numbers
            for names in brute_force(
                text,
                test,
                lambda layers: [row for row in layered[layers] if row.snapshot == number],  # noqa: B023
                directed,
            )
        )
        assert Counter(found.rows()) == expected, text
        assert found.height, text
        assert found["snapshot"].is_sorted()

        changes = result.changes().rows()
        spread = [(n, *row) for *row, first, last in changes for n in numbers if first <= n <= last]
        assert Counter(spread) == expected, text
        if "()" not in text:  # then no two matches look alike, so none goes on in another row
            starts = {(*row, numbers.index(first)) for *row, first, _ in changes}
            assert not starts & {(*row, numbers.index(last) + 1) for *row, _, last in changes}, text

        counts = Counter(found["snapshot"])
        assert result.summary()["count"].to_list() == [counts[n] for n in numbers], text


VIEWS = {
    "between": lambda graph: graph.between(3, 17),
    "layers": lambda graph: graph.layers(["wire", "card"]),
    "subgraph": lambda graph: graph.subgraph(VERTICES[:4]),
    "reverse": lambda graph: graph.reverse(),
    "undirected": lambda graph: graph.undirected(),
}


@pytest.mark.parametrize("name", VIEWS)
def test_a_view_matches_as_its_copy_does(store, name):
    view = VIEWS[name](store.load("g", random_log(1, 90), every=3, window=6, combine="sum"))
    copy = view.save("copy")
    for within in (None, 6):
        arguments = "(a)-[x:wire]-(b)-[y]->(c)", within, "b = 'ann' AND x.src <= y.dst"
        ours, theirs = (one.match(*arguments).rows() for one in (view, copy))
        assert ours.height and Counter(ours.rows()) == Counter(theirs.rows())


@pytest.mark.parametrize("column", ["x_weight", "y_fee"])
def test_summary_is_that_of_the_rows(store, sizes, column):
    result = store.load("g", random_log(5, 90), every=3, window=6).match(CYCLE)
    value = pl.col(column)
    measures = {"min": value.min(), "max": value.max(), "mean": value.mean(), "sum": value.sum()}
    expected = result.rows().group_by("snapshot", maintain_order=True).agg(**measures)
    found = result.summary(column).filter(pl.col("count") > 0).select(expected.columns)
    assert found.schema == expected.schema
    assert found.rows() == [pytest.approx(row) for row in expected.rows()]


def test_threads_and_batches_do_not_change_the_order(tmp_path, tiny):
    tables = []
    for threads in (1, 3):
        with gstar.open(tmp_path / str(threads), threads=threads) as store:
            graph = store.load("g", random_log(1, 200), every=6, window=12)
            results = graph.match(CYCLE, within=9), graph.match(CYCLE)
            tables.append([*(result.rows() for result in results), results[1].changes()])
    assert all(one.height > 100 and one.equals(other) for one, other in zip(*tables, strict=True))


@pytest.fixture
def aging(store):
    """ann pays bob in each of four snapshots. She is older than he is in the first three."""
    edges = pl.DataFrame({"src": "ann", "dst": "bob", "time": [0, 10, 20, 30]})
    ages = {"vertex": ["ann", "bob", "ann", "bob"], "time": [0, 0, 10, 30], "age": [5, 3, 6, 9]}
    return store.load("g", edges, vertices=pl.DataFrame(ages), every=10)


@pytest.mark.parametrize(
    ("where", "first", "last"),
    [
        ("a.age > b.age", 1, 3),
        ("a.age = 6", 2, 4),
        ("a.age + b.age = 9", 2, 3),
        ("b.age > 0", 1, 4),
    ],
)
def test_attributes_of_vertices_count_while_they_hold(aging, where, first, last):
    assert aging.match("(a)-->(b)", where=where).changes().rows() == [("ann", "bob", first, last)]
    times = aging.match("(a)-[x]->(b)", within=0, where=where).rows()["x_time"]
    assert times.to_list() == [0, 10, 20, 30][first - 1 : last]


def test_dates_are_read_in_the_zone_of_the_graph(anywhere):
    times = ["2024-01-01 09:00", "2024-01-01 10:00", "2024-01-01 10:01"]
    rows = pl.DataFrame({"src": [1, 2, 2], "dst": [2, 3, 4], "time": times})
    graph = anywhere.load("g", rows, every="1d", tz="Asia/Tokyo")
    path = "(a)-[x]->(b)-[y]->(c)"
    assert graph.match(path, "1h").rows()["c"].to_list() == [3]
    assert graph.match(path, "2h", "y.time > '2024-01-01 10:00'").rows()["c"].to_list() == [4]
    late = "y.time - x.time > INTERVAL '1 hour'"
    assert graph.match(path, "2h", late).rows()["c"].to_list() == [4]


def test_times_with_fractions(store):
    rows = pl.DataFrame({"src": [1, 2, 2], "dst": [2, 3, 4], "time": [0.1, 0.4, 0.41]})
    assert store.load("g", rows).match("(a)-->(b)-->(c)", 0.3).rows().rows() == [(1, 2, 3)]


def test_removals_match_nothing_and_scenarios_have_their_own_matches(store):
    rows = {
        "src": [1, 2, 2],
        "dst": [2, 3, 3],
        "time": [0, 1, 2],
        "action": ["add", "add", "remove"],
    }
    graph = store.load("g", pl.DataFrame(rows), every=1)
    graph.commit([(2, 4)], parent=1)
    assert graph.match("(a)-->(b)-[y]->(c)", 9).rows()["c", "y_time"].rows() == [(3, 1)]
    assert graph.match("(a)-->(b)-->(c)").changes().rows() == [(1, 2, 3, 2, 2), (1, 2, 4, 4, 4)]


@pytest.fixture
def hub(store):
    """It has 2.7e10 matches of FAN."""
    spokes = pl.int_range(1, 3001, eager=True)
    return store.load("hub", pl.DataFrame({"src": 0, "dst": spokes, "time": spokes}), every=5000)


FAN = "(a)-->(b), (a)-->(c), (a)-->(d)"


@pytest.mark.parametrize("within", [None, 5000])
def test_a_hub_streams_and_stops_early(store, hub, within):
    assert hub.match(FAN, within).head(3).height == 3
    assert store.query("FROM match('hub', ?, within => ?) LIMIT 4", [FAN, within]).height == 4


def test_a_search_can_be_cancelled(hub):
    watch = gstar.Watch(lambda stage, done, total: stage == "Matching" and watch.cancel())
    with watch.active(), pytest.raises(gstar.CancelledError):
        hub.match(FAN).summary()


def test_sql_agrees_and_explains_the_order(store):
    graph = store.load("g", random_log(1, 200), every=6, window=12)
    where = "c = 'ann' AND x.weight < y.weight"
    for within in (None, 9):
        call = "match('g', $pattern, within => $within, where => $where)"
        params = {"pattern": CYCLE, "within": within, "where": where}
        expected = graph.match(CYCLE, within, where).rows()
        assert store.query(f"FROM {call}", params).equals(expected)
        counted = store.query(f"SELECT count(*) FROM {call} WHERE x_fee = 1", params)
        assert counted.item() == expected.filter(x_fee=1).height > 0
    plan = store.query(
        "EXPLAIN FROM match('g', '(a)-[x]->(b)-[y]->(c)', within => 9, where => ?)", [where]
    )
    into = graph.events(dst="ann").rows().height
    assert [line.strip() for line in plan["plan"][2:6]] == [
        "look up (b)-[y]->(c) at (c), vertices: 1",
        f"start from (b)-[y]->(c), candidates: {into}",
        "follow (a)-[x]->(b)",
        "keep x.weight < y.weight",
    ]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT snapshot, count(*), sum(x_fee) FROM {} GROUP BY ALL ORDER BY ALL",
        "SELECT snapshot, a, max(y_weight) FROM {} WHERE b < c GROUP BY ALL ORDER BY ALL",
        "FROM {} WHERE snapshot = 3",
    ],
)
def test_pushing_sql_into_a_match_changes_nothing(store, monkeypatch, query):
    store.load("g", random_log(1, 90), every=3, window=9)
    query = query.format(f"match('g', '{CYCLE}')")
    pushed = store.query(query)
    monkeypatch.setattr("gstar.query.sql.execution.PUSH_DOWN", False)
    assert pushed.height and pushed.equals(store.query(query))


@pytest.mark.parametrize(
    ("pattern", "column", "words"),
    [
        ("", 1, "a vertex such as"),
        ("(a)", 4, "an edge such as"),
        ("(a)->(b)", 5, "Expected - or ->"),
        ("(a)-->(b) (c)", 11, "or a comma"),
        ("(a:Person)-->(b)", 3, "only a name"),
        ("(a)<-->(b)", 4, "one arrow"),
        ("(a)-[x->(b)", 7, "Expected ]"),
        ("(a)-[a]->(b)", 6, "name a is taken"),
        ("(a)-[x]->(b)-->(x)", 17, "name x is taken"),
        ("(a)-[*]->(b)", 7, "most hops"),
        ("(a)-[*3..2]->(b)", 7, "least first"),
        ("(a)-[*1..1001]->(b)", 7, "1,000 hops"),
        ("(a)-->(b), (c)-->(d)", 15, "not joined"),
        ("(a)" + "-->()" * 17, 84, "at most 16 edges"),
        ("(a)-[*2]-(a)", 4, "there and back"),
        ("(a)-[*2]->(b)-->(c)", 4, "only the last edge"),
        ("(a)-->(b), (c)-->(d)-[*2]->(a)", 21, "joined without the path"),
    ],
)
def test_a_mistake_is_shown_at_its_place(aging, pattern, column, words):
    with pytest.raises(gstar.QueryError, match=words) as caught:
        aging.match(pattern, within=5).rows()
    assert (caught.value.line, caught.value.column) == (1, column)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"where": "x.wieght > 1"}, "Did you mean 'x.weight'"),
        ({"where": "a ="}, "cannot be used"),
        ({"where": "a = 'open"}, "cannot be used"),
        ({"where": "x.weight"}, "not true or false"),
        ({"where": "x.weight > avg(x.weight)"}, "cannot be used"),
        ({"where": "a IN (SELECT 1 FROM read_csv('edges.csv'))"}, "without subqueries"),
        ({"where": " AND ".join(["a < b"] * 101)}, "at most 100 conditions"),
        ({"within": "1h"}, "plain numbers"),
        ({"pattern": "(first)-->(b)"}, "two columns called 'first'"),
        ({"pattern": "()-->()"}, "no names"),
        ({"pattern": "(a)-[:wire]->(b)"}, "no layers"),
        ({"pattern": " " * 10_001}, "10,000 characters"),
    ],
)
def test_bad_arguments_are_refused(aging, arguments, words):
    with pytest.raises(gstar.GStarError, match=words):
        aging.match(**{"pattern": "(a)-[x]->(b)"} | arguments).rows()


def test_text_stays_text(store):
    odd = "x.weight' AND `\\"
    graph = store.load("g", pl.DataFrame({"src": [odd, "b"], "dst": "c", "type": [odd, "t"]}))
    pattern = "(a)-[:`x.weight' AND ``\\`]->(b)"
    assert graph.match(pattern).rows()["a"].to_list() == [odd]
    assert graph.match("(a)-->(b)", where="a = 'x.weight'' AND `\\'").rows()["a"].to_list() == [odd]


@pytest.mark.parametrize(("name", "count"), [("CollegeMsg", 9850), ("sx-mathoverflow", 3653)])
def test_ordered_cycles_of_public_logs(store, shared_data, name, count):
    graph = store.load("g", shared_data / "snap" / f"{name}.txt.gz", every="1y")
    assert graph.match(CYCLE, within="1d").rows().height == count
