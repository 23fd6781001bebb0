"""Every public write, in any order, against the dict model.

To add an operation, give the model a method for it, and `Writes` a rule that calls both. After each
rule, every snapshot of every graph is compared and the store is verified.
"""

import tempfile
from contextlib import contextmanager
from itertools import accumulate, count
from pathlib import Path

import networkx as nx
import polars as pl
import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import gstar
from tests.support.dict_model import Content, Graph, TimedGraph, given

MAX_GRAPHS = 4
BIG = 2**53 + 1
"""The least integer that no float equals."""


def attributes(**choices):
    optional = {name: st.sampled_from(values) for name, values in choices.items()}
    return st.fixed_dictionaries({}, optional=optional)


ids = st.sampled_from([*range(7), "a"])
weights = st.sampled_from([1.0, 2.0, 0.5, 0.0])
# `post` stays an integer, so NaN is missing there. `amount` may widen, or be refused.
edge_attributes = attributes(
    post=[1, BIG, float("nan"), None], kind=["x", "y"], amount=[1, 2, 3, 0.5, BIG]
)
vertex_attributes = attributes(weight=[1, BIG], known=[True, False])
edges = st.tuples(ids, ids, weights, edge_attributes)
vertices = st.tuples(ids, vertex_attributes)
changes = st.fixed_dictionaries(
    {
        "add_edges": st.lists(edges, max_size=8),
        "add_vertices": st.lists(vertices, max_size=3),
    },
    optional={
        "remove_edges": st.lists(st.tuples(ids, ids), max_size=8),
        "remove_vertices": st.lists(ids, max_size=2),
    },
)
# Each is (src, dst, weight, ticks since the one before).
events = st.lists(st.tuples(ids, ids, weights, st.sampled_from([4, 0, 9, 25])), min_size=1)


def is_any(model):
    return True


def is_timed(model):
    return isinstance(model, TimedGraph)


def is_untimed(model):
    return not is_timed(model)


def has_snapshots(model):
    return bool(model.snapshots)


def can_branch(model):
    return is_untimed(model) and has_snapshots(model)


def can_drop(model):
    return len(model.snapshots.keys() - {model.head}) > 0


def needs(fits):
    """A rule applies only while some graph fits."""
    return precondition(lambda self: any(map(fits, self.models.values())))


needs_room = precondition(lambda self: len(self.models) < MAX_GRAPHS)


def some_of(data, numbers):
    """At least one. Each has its own chance, so that most draws leave gaps."""
    chosen = {number for number in sorted(numbers) if data.draw(st.booleans())}
    return chosen or {min(numbers)}


class Rewire(gstar.ClassicProgram):
    """Removes one vertex, and sets the value of one edge."""

    def __init__(self, removed, edge):
        self.removed, self.edge = removed, edge

    def compute(self, vertex, messages):
        if not vertex.superstep:
            vertex.remove_vertex(self.removed)
            vertex.add_edge(*self.edge)
        vertex.vote_to_halt()


def contents(view):
    """The view's snapshots, in the model's form."""
    found = {number: Content(view.directed) for number in view.snapshots()["snapshot"]}
    for row in view.vertices().to_polars().drop("start", "end", strict=False).to_dicts():
        content, vertex = found[row.pop("snapshot")], str(row.pop("vertex"))
        assert vertex not in content.vertices
        content.vertices[vertex] = {n: v for n, v in row.items() if v is not None}
    for row in view.edges().to_polars().drop("start", "end", strict=False).to_dicts():
        content = found[row.pop("snapshot")]
        ends = content.key(row.pop("src"), row.pop("dst"))
        assert ends not in content.edges
        content.edges[ends] = {n: v for n, v in row.items() if v is not None}
    return found


class Writes(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.scratch = tempfile.TemporaryDirectory()
        self.serials = count(1)
        self.path = self.new_path(".gstar")
        self.store = gstar.open(self.path, segment_bytes=1024, group_size=4)
        self.models = {}
        self.amounts = set()

    def teardown(self):
        self.store.close()
        self.scratch.cleanup()

    def new_name(self):
        return f"n{next(self.serials)}"

    def new_path(self, ending):
        return Path(self.scratch.name, self.new_name() + ending)

    def pick(self, data, fits=is_any):
        """A stored graph and its model."""
        name = data.draw(st.sampled_from([n for n, model in self.models.items() if fits(model)]))
        return self.store[name], self.models[name]

    @contextmanager
    def unless_it_rounds(self, edges):
        """A write may be refused once `amount` has been both a fraction and BIG.

        The invariant then shows that it changed nothing; or, if it was accepted, rounded nothing.
        """
        self.amounts |= {attributes.get("amount") for *_, attributes in edges}
        try:
            yield
        except gstar.InputError as error:
            if not ({0.5, BIG} <= self.amounts and "'amount' cannot mix floats" in str(error)):
                raise

    @initialize(directed=st.booleans(), first=st.lists(changes, min_size=5, max_size=8))
    def start(self, directed, first):
        """With some history, so that even a short run has something to lose."""
        name = self.new_name()
        graph, model = self.store.create(name, directed), Graph(directed)
        self.models[name] = model
        for batch in first:
            with self.unless_it_rounds(batch["add_edges"]):
                graph.commit(**batch)
                model.commit(batch)

    # Graphs

    @needs_room
    @rule(directed=st.booleans(), seal_updates=st.sampled_from([None, 6]))
    def create(self, directed, seal_updates):
        name = self.new_name()
        self.store.create(name, directed, seal_updates=seal_updates)
        self.models[name] = Graph(directed, seal_updates)

    @precondition(lambda self: len(self.models) > 1)
    @rule(data=st.data())
    def drop(self, data):
        graph, _ = self.pick(data)
        self.store.drop(graph.name)
        del self.models[graph.name]

    # Snapshots

    @needs(is_untimed)
    @rule(data=st.data(), batch=changes, named=st.booleans())
    def commit(self, data, batch, named):
        graph, model = self.pick(data, is_untimed)
        name = self.new_name() if named else None
        with self.unless_it_rounds(batch["add_edges"]):
            made = graph.commit(**batch, name=name)
            model.commit(batch, name=name)
            assert (made.snapshot, made.scenario) == (model.tip, False)

    @needs(can_branch)
    @rule(data=st.data(), batch=changes)
    def scenario(self, data, batch):
        graph, model = self.pick(data, can_branch)
        parent = data.draw(st.sampled_from(list(model.snapshots)))
        with self.unless_it_rounds(batch["add_edges"]):
            made = graph.commit(**batch, parent=parent)
            model.commit(batch, parent)
            assert (made.snapshot, made.scenario) == (model.tip, True)

    @needs(is_untimed)
    @rule(data=st.data(), batches=st.lists(changes, min_size=1, max_size=3))
    def stage(self, data, batches):
        graph, model = self.pick(data, is_untimed)
        for batch in batches:
            with self.unless_it_rounds(batch["add_edges"]):
                graph.stage(**batch)
                model.stage(batch)

    @needs(is_untimed)
    @rule(data=st.data(), edges=st.lists(edges), vertices=st.lists(vertices, max_size=3))
    def commit_networkx(self, data, edges, vertices):
        graph, model = self.pick(data, is_untimed)
        parent = data.draw(st.sampled_from([None, *model.snapshots]))
        batch = {"add_edges": edges, "add_vertices": vertices}
        content = Content(model.directed).after(**batch)
        state = nx.DiGraph() if model.directed else nx.Graph()
        state.add_nodes_from(content.vertices.items())
        state.add_edges_from((*ends, values) for ends, values in content.edges.items())
        with self.unless_it_rounds(edges):
            graph.commit_networkx(state, parent=parent)
            model.commit(batch, parent, clear=True)

    @needs(can_branch)
    @rule(data=st.data(), removed=ids, edge=st.tuples(ids, ids, weights))
    def commit_mutated(self, data, removed, edge):
        graph, model = self.pick(data, can_branch)
        number = data.draw(st.sampled_from(list(model.snapshots)))
        graph.commit(**graph.select(number).mutated(Rewire(removed, edge)))
        before = after = model.content(number)
        if before.vertices:
            after = before.after(remove_vertices=[removed], add_edges=[(*edge, {})])
        batch = {
            "add_vertices": [(v, before.vertices.get(v, {})) for v in after.vertices],
            "add_edges": [
                (*ends, values["weight"], before.edges.get(ends, {}))
                for ends, values in after.edges.items()
            ],
        }
        model.commit(batch, clear=True)

    @needs(can_drop)
    @rule(data=st.data())
    def drop_snapshots(self, data):
        graph, model = self.pick(data, can_drop)
        numbers = some_of(data, model.snapshots.keys() - {model.head})
        graph.drop_snapshots(numbers)
        model.drop_snapshots(numbers)

    # Loads

    @needs(is_untimed)
    @rule(data=st.data(), edges=st.lists(edges, min_size=1))
    def load_snapshot(self, data, edges):
        graph, model = self.pick(data, is_untimed)
        if any(values.get("amount") == 0.5 for *_, values in edges):  # a column has one type
            edges = [edge for edge in edges if edge[3].get("amount") != BIG]
        rows = [
            {"src": str(a), "dst": str(b), "weight": w, **given(more)} for a, b, w, more in edges
        ]
        with self.unless_it_rounds(edges):
            self.store.load(graph.name, pl.DataFrame(rows, infer_schema_length=None))
            model.load(edges)

    @needs_room
    @rule(
        events=events,
        directed=st.booleans(),
        window=st.sampled_from([None, 10, 30]),
        combine=st.sampled_from(["last", "sum", "min", "max", "count"]),
    )
    def load_events(self, events, **options):
        name = self.new_name()
        self.models[name] = TimedGraph(every=10, **options)
        self.add_events(name, events, 0, every=10, **options)

    @needs(is_timed)
    @rule(data=st.data(), batches=st.lists(events, min_size=2, max_size=3))
    def append_events(self, data, batches):
        graph, model = self.pick(data, is_timed)
        for batch in batches:
            self.add_events(graph.name, batch, model.events[-1][3] + 1)

    def add_events(self, name, events, start, **options):
        times = accumulate(gap for *_, gap in events)
        rows = [
            (str(a), str(b), w, start + t) for (a, b, w, _), t in zip(events, times, strict=True)
        ]
        table = pl.DataFrame(rows, ["src", "dst", "weight", "time"], orient="row")
        self.store.load(name, table, **options)
        self.models[name].append(rows)

    # Exports

    @needs_room
    @rule(data=st.data())
    def export_and_reload(self, data):
        graph, model = self.pick(data)
        self.reload(graph, model.exported(model.snapshots))

    @needs_room
    @needs(has_snapshots)
    @rule(data=st.data(), least=weights)
    def export_a_view_and_reload(self, data, least):
        graph, model = self.pick(data, has_snapshots)
        numbers = some_of(data, model.snapshots)
        view = graph.select(numbers).where(edges=pl.col("weight") >= least)
        self.reload(view, model.exported(numbers, lambda edge: edge["weight"] >= least))

    def reload(self, view, model):
        name, path = self.new_name(), self.new_path(".parquet")
        view.export(path)
        self.store.load(name, path)
        self.models[name] = model

    # Upkeep

    @rule()
    def compact(self):
        self.store.compact()

    @rule()
    def go_on_with_a_backup(self):
        self.path = self.new_path(".gstar")
        self.store.backup(self.path)
        self.reopen()

    @rule(
        segment_bytes=st.sampled_from([None, 1024, 1 << 20]),
        group_size=st.sampled_from([None, 1, 3, 64]),
    )
    def reopen(self, **options):
        self.store.close()
        self.store = gstar.open(self.path, **options)

    # Checks

    @needs(has_snapshots)
    @rule(data=st.data())
    def read_some_snapshots(self, data):
        """These take fewer runs than a read of all."""
        graph, model = self.pick(data, has_snapshots)
        numbers = some_of(data, model.snapshots)
        assert contents(graph.select(numbers)) == {n: model.content(n) for n in numbers}

    @invariant()
    def the_store_equals_the_model(self):
        assert self.store.graphs() == sorted(self.models)
        for name, model in self.models.items():
            graph = self.store[name]
            assert contents(graph) == {n: model.content(n) for n in model.snapshots}
            listed = graph.snapshots(details=True)
            assert listed["snapshot", "parent", "scenario", "name", "vertices", "edges"].rows() == [
                (n, s.parent, s.scenario, s.name, len(s.content.vertices), len(s.content.edges))
                for n, s in model.snapshots.items()
            ]
            assert graph.describe().staged == model.staged_updates
        assert self.store.verify().is_empty()


@pytest.mark.parametrize(
    ("runs", "steps"), [(20, 25), pytest.param(80, 50, marks=pytest.mark.slow)]
)
def test_any_order_of_writes_matches_the_model(tiny, runs, steps):
    run_state_machine_as_test(
        Writes,
        settings=settings(
            max_examples=runs,
            stateful_step_count=steps,
            derandomize=True,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        ),
    )
