"""The reference: every snapshot as its own NetworkX graph, and seeded random histories."""

import random

import networkx as nx

WEIGHTS = (0.0, 0.1, 0.5, 1.0, 2.0, 3.0, 7.25)


def id_key(vertex):
    text = str(vertex)
    return (
        (0, int(text), "")
        if text.lstrip("-").isdigit() and str(int(text)) == text
        else (1, 0, text)
    )


class Model:
    """Applies each commit to a gstar graph and to copies of NetworkX graphs."""

    def __init__(self, graph):
        self.graph, self.head = graph, 0
        self.empty = nx.DiGraph() if graph.directed else nx.Graph()
        self.snapshots, self.main = {}, []

    def commit(self, parent=None, **changes):
        made = self.graph.commit(parent=parent, **changes)
        state = self.snapshots.get(parent or self.head, self.empty).copy()
        state.remove_edges_from(changes.get("remove_edges", []))
        state.remove_nodes_from(changes.get("remove_vertices", []))
        state.add_nodes_from(changes.get("add_vertices", []))
        for src, dst, weight, *attributes in changes.get("add_edges", []):
            state.add_edge(src, dst, weight=weight, **dict(*attributes))
        self.snapshots[made.snapshot] = state
        if parent is None:
            self.head = made.snapshot
            self.main.append(made.snapshot)
        assert (made.vertices, made.edges) == (len(state), state.number_of_edges())

    def check(self, view=None, snapshots=None):
        """Asserts that the stored edges, vertices and attributes are the model's."""
        view, snapshots = view or self.graph, snapshots or self.snapshots
        assert_same(graphs_of(view), snapshots)


def graphs_of(view):
    graphs = {
        n: (nx.DiGraph if view.directed else nx.Graph)() for n in view.snapshots()["snapshot"]
    }

    def rows(result):
        for row in result.to_polars().drop("start", "end", strict=False).iter_rows(named=True):
            yield graphs[row.pop("snapshot")], {k: v for k, v in row.items() if v is not None}

    for graph, row in rows(view.vertices()):
        assert row["vertex"] not in graph
        graph.add_node(row.pop("vertex"), **row)
    for graph, row in rows(view.edges()):
        ends = row.pop("src"), row.pop("dst")
        assert all(end in graph for end in ends) and not graph.has_edge(*ends)
        graph.add_edge(*ends, **row)
    counts = view.snapshots().select("snapshot", "vertices", "edges").rows()
    assert counts == [(n, len(g), g.number_of_edges()) for n, g in graphs.items()]
    return graphs


def assert_same(found, expected):
    assert list(found) == list(expected)
    for number, graph in expected.items():
        assert dict(found[number].nodes(data=True)) == dict(graph.nodes(data=True)), number
        assert nx.to_dict_of_dicts(found[number]) == nx.to_dict_of_dicts(graph.copy()), number


def history(
    store,
    seed,
    count,
    directed=True,
    size=14,
    text=False,
    attributes=False,
    weights=WEIGHTS,
    name="g",
):
    """Removals, re-additions, new weights, self-loops, empty snapshots and scenarios."""
    rng, model = random.Random(seed), Model(store.create(name, directed))
    ids = [f"v{n}" if text else n for n in range(size)]

    def edge():
        extra = [{"kind": rng.choice("xyz")}, {"toll": rng.randrange(3)}, {}][rng.randrange(3)]
        return rng.choice(ids), rng.choice(ids), rng.choice(weights), *[extra] * attributes

    model.commit(add_edges=[(ids[0], ids[1], 1.0), (ids[1], ids[2], 2.0)])
    while len(model.snapshots) < count:
        parent = rng.choice(list(model.snapshots)) if rng.random() < 0.15 else None
        state = model.snapshots[parent or model.head]
        if rng.random() < 0.04:
            model.commit(parent, remove_vertices=list(state))
            continue
        vertex = rng.choice(ids)
        model.commit(
            parent,
            remove_edges=[
                *rng.sample(list(state.edges), min(len(state.edges), rng.randrange(4))),
                edge()[:2],
            ],
            remove_vertices=rng.sample(ids, rng.random() < 0.2),
            add_vertices=[(vertex, {"age": rng.randrange(4)}) if attributes else vertex]
            * rng.randrange(2),
            add_edges=[edge() for _ in range(rng.randrange(size // 2 + 2))],
        )
    return model


def values(result, column=None):
    """{snapshot: {vertex: value}}, where a snapshot without rows gives {}."""
    table, found = result.to_polars(), _Rows()
    for number, vertex, value in table.select(
        "snapshot", "vertex", column or table.columns[2]
    ).rows():
        assert vertex not in found.setdefault(number, {})
        found[number][vertex] = value
    return found


class _Rows(dict):
    def __missing__(self, number):
        return {}


def distances(graph, sources, weight="weight"):
    present = [source for source in sources if source in graph]
    return nx.multi_source_dijkstra_path_length(graph, present, weight=weight) if present else {}


def pagerank(graph, **options):
    return nx.pagerank(graph, tol=1e-14, max_iter=10_000, **{"weight": None, **options})


def l1(found, expected):
    assert found.keys() == expected.keys()
    return sum(abs(found[vertex] - value) for vertex, value in expected.items())


def named_by_smallest(groups):
    return {vertex: min(group, key=id_key) for group in groups for vertex in group}
