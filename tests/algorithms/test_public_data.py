"""Published counts and outputs."""

import gzip
import math
from collections import defaultdict

import networkx as nx
import polars as pl
import pytest

from tests.support.model import distances, l1, pagerank, values

COUNTS = [
    ("snap/CollegeMsg.txt.gz", {"every": "1y"}, 59_835, 1_899, 20_296, 14_319),
    ("snap/sx-mathoverflow.txt.gz", {"every": "1y"}, 506_550, 24_818, 239_978, 1_403_919),
    ("snap/soc-sign-bitcoinotc.csv.gz", {}, 35_592, 5_881, 35_592, 33_493),
    ("snap/as19971108.txt", {"directed": True}, 10_695, 3_015, 10_695, 2_331),
    ("snap/as20graph.txt", {"directed": True}, 26_467, 6_474, 26_467, 6_584),
    ("covid-mobility-england", {"every": "1y"}, 82_529, 129, 2_347, 4_449),
    ("nycflights13/flights.csv.zip", {"every": "1mo", "time": "time_hour"}, 336_776, 107, 224, 59),
    ("konect/out.radoslaw_email_email", {}, 82_927, 167, 5_784, 37_209),
    (
        "sociopatterns/detailed_list_of_contacts_Hospital.dat_.gz",
        {"columns": "time,src,dst", "directed": False},
        32_424,
        75,
        1_139,
        8_215,
    ),
    ("sociopatterns/tij_pres_SFHH.txt.zip", {"every": 86_400}, 1_417_485, 403, 73_557, 8_566_005),
    ("lotr/lotr.csv", {"every": 1000}, 2_649, 139, 701, 1_619),
    ("lotr/lotr-with-header.csv", {}, 2_649, 139, 701, 1_619),
    # The file has 394 node elements, two of them with one id.
    ("formats/photoviz-dynamic.gexf", {}, 623, 393, 621, 24),
    ("formats/rome99.gr", {}, 8_870, 3_353, 8_859, 132),
    ("formats/Lederberg.mtx", {}, 41_601, 8_843, 41_601, 52_897),
]


@pytest.mark.parametrize(
    ("name", "options", "rows", "vertices", "pairs", "triangles"),
    COUNTS,
    ids=[c[0] for c in COUNTS],
)
def test_counts(store, shared_data, name, options, rows, vertices, pairs, triangles):
    graph = store.load("g", shared_data / name, **options)
    assert (graph.report.rows, graph.report.vertices, graph.report.edges) == (rows, vertices, pairs)
    assert graph.triangles().summary()["sum"][-1] == 3 * triangles


def test_college_messages_in_a_window(store, shared_data):
    path = shared_data / "snap/CollegeMsg.txt.gz"
    graph = store.load("g", path, every="1w", window="30d")
    events = [
        tuple(map(int, line.split())) for line in gzip.decompress(path.read_bytes()).splitlines()
    ]
    hops, scores = values(graph.sssp(9)), values(graph.pagerank())
    for number, end in graph.snapshots().select("snapshot", pl.col("end").dt.epoch("s")).rows():
        state = nx.DiGraph((a, b) for a, b, time in events if end - 30 * 86_400 <= time < end)
        assert hops[number] == distances(state, [9])
        assert l1(scores[number], pagerank(state)) <= 1e-6


def test_autonomous_systems(store, shared_data, tmp_path):
    import tarfile

    path = shared_data / "snap/as-733-daily.tar.xz"
    graph = store.load("g", path, directed=False, skip_rows=1)
    report, turnover = graph.report, graph.turnover()
    assert (report.rows, report.vertices, report.edges) == (5_705_405, 6_474, 12_572)
    assert (turnover["added"].sum(), turnover["removed"].sum()) == (117_449, 110_033)
    assert graph.triangles().summary()["sum"][-1] == 3 * 6_584
    with tarfile.open(path) as archive:
        archive.extractall(tmp_path, filter="data")
    source = graph.degrees().top(1)["vertex"][0]
    hops, scores = (
        result.to_polars().partition_by("snapshot")
        for result in (graph.bfs(source), graph.pagerank())
    )
    for day in range(0, 733, 12):
        lines = (tmp_path / f"{day}_autonomous.txt").read_text().splitlines()[1:]
        state = nx.Graph(tuple(map(int, line.split()[:2])) for line in lines)
        assert dict(hops[day]["vertex", "hops"].rows()) == distances(state, [source])
        assert l1(dict(scores[day]["vertex", "score"].rows()), pagerank(state)) <= 1e-6


def test_flights_with_airports_and_missing_times(store, shared_data):
    folder, options = (
        shared_data / "nycflights13",
        {"time": "time_hour", "weight": "air_time", "skip_bad_rows": True},
    )
    graph = store.load(
        "g", folder / "flights.csv.zip", every="1mo", vertices=folder / "airports.csv", **options
    )
    assert graph.report.skipped == 9_430
    assert graph.history("JFK")["name"].to_list() == ["John F Kennedy Intl"]
    assert graph.describe().edge_attributes["dep_delay"] == "integer"


@pytest.mark.parametrize("name", ["BFS", "SSSP", "PR", "WCC", "CDLP", "LCC"])
@pytest.mark.parametrize(("kind", "source"), [("directed", 1), ("undirected", 2)])
def test_graphalytics(store, shared_data, kind, source, name):
    stem = shared_data / "graphalytics" / f"example-{kind}"
    graph = store.load("g", f"{stem}.e", directed=kind == "directed")
    results = {
        "BFS": graph.bfs(source),
        "SSSP": graph.sssp(source),
        "PR": graph.pagerank(iterations=2),
        "WCC": graph.components(),
        "CDLP": graph.label_propagation(iterations=2),
        "LCC": graph.clustering(),
    }
    found = defaultdict(lambda: 2**63 - 1 if name == "BFS" else math.inf, values(results[name])[1])
    lines = stem.with_name(f"{stem.name}-{name}").read_text().splitlines()
    expected = {int(vertex): float(value) for vertex, value in map(str.split, lines)}
    assert {vertex: float(found[vertex]) for vertex in expected} == pytest.approx(
        expected, rel=1e-4
    )
    assert found.keys() == expected.keys()
