"""Files that other programs write: read as NetworkX and igraph mean them, or refused by name."""

import gzip
import json
import pickle
import sqlite3

import igraph
import networkx as nx
import numpy as np
import pytest

import gstar


def weights(graph):
    rows = graph.edges().to_polars()["src", "dst", "weight"].rows()
    return {(str(src), str(dst)): weight for src, dst, weight in rows}


def by_igraph(method):
    def write(graph, path):
        copy = igraph.Graph.from_networkx(graph, "name")
        copy.vs["id"] = copy.vs["name"] if method == "write_pajek" else range(len(graph))
        getattr(copy, method)(str(path))

    return write


WRITERS = {
    "a.net": nx.write_pajek,
    "igraph.net": by_igraph("write_pajek"),
    "a.gml": nx.write_gml,
    "igraph.gml": by_igraph("write_gml"),
    "a.graphml": nx.write_graphml,
    "a.gexf": nx.write_gexf,
    "a.edgelist": nx.write_edgelist,
    "a.json": lambda graph, path: path.write_text(json.dumps(nx.node_link_data(graph), indent=1)),
    "a.csv": lambda graph, path: nx.to_pandas_adjacency(graph).to_csv(path),
    "a.txt": lambda graph, path: np.savetxt(path, nx.to_numpy_array(graph)),
}


@pytest.mark.parametrize("directed", [True, False])
@pytest.mark.parametrize("name", WRITERS)
def test_a_random_graph_comes_back(store, tmp_path, sizes, name, directed):
    model = nx.gnm_random_graph(9, 14, seed=1, directed=directed)
    nx.set_edge_attributes(model, {e: at / 4 + 1 for at, e in enumerate(model.edges)}, "weight")
    model = nx.relabel_nodes(model, str if name == "a.txt" else "v{}".format)
    WRITERS[name](model, tmp_path / name)
    graph = store.load("g", tmp_path / name, directed=directed if "edgelist" in name else None)
    assert graph.directed == directed
    assert weights(graph) == {(a, b): w for a, b, w in model.edges(data="weight")}


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        (
            "a.txt",
            '% hi\n*Vertices 3\n1 "a b" 0.1 0.2\n*Edges\n1 2\n*Arcs\n2 3 4 c Red\n',
            {("a b", "2"): 1, ("2", "a b"): 1, ("2", "3"): 4},
        ),
        ("a.net", '*Vertices 2\n1 "x"\n2 "x"\n*Arcslist\n1 1 2\n', {("1", "1"): 1, ("1", "2"): 1}),
        (
            "a.paj",
            "*Network n\n*Vertices 2\n*Matrix\n0 0\n3 0\n*Partition p\n*Vertices 2\n1\n1\n",
            {("2", "1"): 3},
        ),
        (
            "a.gml",
            "graph [ node [ id 1 x NaN ] edge [ source 1 target 1 weight 1e-05 ] ]",
            {("1", "1"): 1e-5},
        ),
        ("a.net", "1 2\n2 3\n", {("1", "2"): 1, ("2", "3"): 1}),
        (
            "a.txt",
            'Creator "me"\ngraph [ node [ id 1 ] node [ id 2 label "é" ]'
            + " edge [ source 1 target 2 ]" * 2
            + " ]",
            {("1", "2"): 1},
        ),
        (
            "a.json",
            '{"nodes": [{"name": "a"}, {"name": "b"}], "links": [{"source": 1, "target": 0}]}',
            {("b", "a"): 1},
        ),
        (
            "a.cyjs",
            '{"elements": {"edges": [{"data": {"source": "a", "target": "b", "weight": 2}}]}}',
            {("a", "b"): 2},
        ),
        (
            "a.txt",
            "a b {}\nb c {'weight': np.float64(0.5), 'tag': 'x #1'}\n",
            {("a", "b"): 1, ("b", "c"): 0.5},
        ),
        ("a.mtx", "%%MatrixMarket matrix coordinate real general\r2 2 1\r1 2 3\r", {("1", "2"): 3}),
        ("a.txt", "| src | dst |\n|:---|---|\n| a | b |\n", {("a", "b"): 1}),
        ("a.adjlist", "# made today\na b c\nb\n", {("a", "b"): 1, ("a", "c"): 1}),
        ("a.csv", "Trade\n;b;a\na;1,5;\nb;0;2\n", {("a", "b"): 1.5, ("b", "a"): 2}),
        ("a.txt", '"a" "b"\n"a" 0 1\n"b" 0 0\n', {("a", "b"): 1}),
        ("a.txt", "1 2 5\n2 3 6\n3 1 7\n", {("1", "2"): 5, ("2", "3"): 6, ("3", "1"): 7}),
    ],
)
def test_as_people_write_them(store, file, name, text, expected):
    assert weights(store.load("g", file(text, name))) == expected


def test_a_multiline_adjacency_list_is_named(store, tmp_path):
    nx.write_multiline_adjlist(nx.path_graph(3), tmp_path / "a.adjlist")
    with pytest.raises(gstar.InputError, match="multiline adjacency list"):
        store.load("g", tmp_path / "a.adjlist")


def test_pajeks_times(store, file):
    graph = store.load("g", file("*Vertices 3\n*Arcs\n1 2 1 [1-2,4]\n2 3 1 [3-*]\n"), every=1)
    assert graph.edges().to_polars()["snapshot", "src"].rows() == [
        (1, 1),
        (2, 1),
        (3, 2),
        (4, 1),
        (4, 2),
    ]


def test_pajeks_parameters_are_attributes(store, file):
    text = '*Vertices 2\n1 a 0.5 0.5 box age 7\n*Arcs\n1 2 l "old friend" w 3\n'
    graph = store.load("g", file(text))
    assert graph.edges().to_polars()["weight", "label", "w"].rows() == [(1, "old friend", 3)]
    assert graph.vertices().to_polars()["vertex", "shape", "age"].row(1) == ("a", "box", 7)


def test_a_small_matrix_must_be_named(store, file):
    path = file("0 1 1\n0 0 1\n0 0 0\n")
    with pytest.raises(gstar.InputError, match="Set `format` to matrix or csv"):
        store.load("g", path)
    assert list(weights(store.load("g", path, format="matrix"))) == [
        ("0", "1"),
        ("0", "2"),
        ("1", "2"),
    ]


def database():
    connection = sqlite3.connect(":memory:")
    connection.execute("CREATE TABLE edges (src, dst)")
    content = connection.serialize()
    connection.close()
    return content


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        ("// drawn by hand\ndigraph G {\na -> b\n}\n", "Graphviz DOT"),
        ("DL n=3\nformat = edgelist1\ndata:\n1 2\n", "UCINET DL"),
        ("nodedef>name VARCHAR\na\nedgedef>node1,node2\na,a\n", "GUESS GDF"),
        ("<!DOCTYPE html>\n<p>Not found</p>\n", "HTML"),
        ("version https://git-lfs.example/spec/v1\nsize 12\n", "Git LFS pointer"),
        (pickle.dumps([(1, 2)]), "Python pickle"),
        (database(), "SQLite"),
        (b"\x89PNG\r\n\x1a\n", "an image"),
        (b"a b\n\x02\x03 c\xfe\n", "binary data"),
        (gzip.compress(b"1 2\n"), r"packed as \.gz"),
        ("*Vertices 2\n*Edges\n1 3\n", "line 3.*numbers them 1 to 2"),
        (",a,b,c\na,0,1,1\nb,1,0,0\nd,1,0,0\n", "only one side has the label 'c'"),
        ("Source,Target,Type\na,b,Undirected\nb,c,Undirectd\n", "line 3.*neither Directed"),
        ('{"a": ["b"], "b": []}', "one JSON object"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 25 else "",
)
def test_what_cannot_be_read_is_named(store, file, content, kind):
    with pytest.raises(gstar.InputError, match=kind):
        store.load("g", file(content), skip_bad_rows=True, encoding="latin-1")


def test_a_metis_file_is_not_taken_for_an_edge_list(store, tmp_path):
    (path := tmp_path / "ring.graph").write_text("% a ring\n3 3\n2 3\n1 3\n1 2\n")
    with pytest.raises(gstar.InputError, match="is METIS"):
        store.load("g", path)
    path.write_text("1 2\n2 3\n3 1\n")
    assert store.load("g", path).edges().rows().height == 3
