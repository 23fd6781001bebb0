"""Every public write, in any order, against plain models.

A timed graph has a `Story`, which draws its writes from a seed and applies them to the event model.
Any other graph has the dict model.

To add an operation, give the model a method for it, and `Writes` a rule that calls both. After each
rule, every snapshot of every graph is compared and the store is verified.
"""

import multiprocessing
import random
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from itertools import count
from pathlib import Path

import networkx as nx
import polars as pl
import pytest
from hypothesis import HealthCheck, Phase, settings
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
from gstar.storage import transactions
from gstar.storage.graph import StoredGraph
from tests.support.dict_model import Content, Graph, Snapshot, given
from tests.support.event_model import span, starts_of
from tests.support.freshness import assert_fresh, commit_edge
from tests.support.model import assert_same, graphs_of
from tests.support.stories import COMBINES, Story, check_views

MAX_GRAPHS = 5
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
seeds = st.integers(0, 10**6)
routes = st.sampled_from(["save", "export"])


def is_any(model):
    return True


def has_snapshots(model):
    return bool(model.snapshots)


def can_drop(model):
    return len(model.snapshots.keys() - {model.head}) > 0


def can_erase(model):
    return not model.staged and bool(model.content(model.head).vertices)


def needs(fits):
    """A rule applies only while some graph fits."""
    return precondition(lambda self: any(map(fits, self.models.values())))


needs_room = precondition(lambda self: len(self.models) + len(self.stories) < MAX_GRAPHS)
needs_a_story = precondition(lambda self: self.stories)
needs_periods = precondition(lambda self: any(one.model.line for one in self.stories.values()))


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


@pytest.fixture
def other_process(monkeypatch):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        monkeypatch.setattr(Writes, "other_process", pool, raising=False)
        yield


class Writes(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.scratch = tempfile.TemporaryDirectory()
        self.serials = count(1)
        self.path = self.new_path(".gstar")
        self.store = gstar.open(self.path, segment_bytes=1024, group_size=4)
        self.models = {}
        self.stories = {}
        self.amounts = set()
        self.states = {}
        self.rng = random.Random(0)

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

    def story(self, data, seed, with_periods=True):
        names = [n for n, story in self.stories.items() if story.model.line or not with_periods]
        story = self.stories[data.draw(st.sampled_from(names))]
        story.rng = random.Random(seed)
        return story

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

    @initialize(directed=st.booleans(), first=st.lists(changes, min_size=5, max_size=8), seed=seeds)
    def start(self, directed, first, seed):
        """With some history, so that even a short run has something to lose."""
        name = self.new_name()
        graph, model = self.store.create(name, directed), Graph(directed)
        self.models[name] = model
        for batch in first:
            with self.unless_it_rounds(batch["add_edges"]):
                graph.commit(**batch)
                model.commit(batch)
        self.load_events(seed)

    # Graphs

    @needs_room
    @rule(directed=st.booleans(), seal_updates=st.sampled_from([None, 6]))
    def create(self, directed, seal_updates):
        name = self.new_name()
        self.store.create(name, directed, seal_updates=seal_updates)
        self.models[name] = Graph(directed, seal_updates)

    @precondition(lambda self: len(self.models) + len(self.stories) > 2)
    @rule(data=st.data())
    def drop(self, data):
        name = data.draw(st.sampled_from([*self.models, *self.stories]))
        self.store.drop(name)
        del (self.models if name in self.models else self.stories)[name]

    # Snapshots

    @needs(is_any)
    @rule(data=st.data(), batch=changes, named=st.booleans())
    def commit(self, data, batch, named):
        graph, model = self.pick(data)
        name = self.new_name() if named else None
        with self.unless_it_rounds(batch["add_edges"]):
            made = graph.commit(**batch, name=name)
            model.commit(batch, name=name)
            assert (made.snapshot, made.scenario) == (model.tip, False)

    @needs(has_snapshots)
    @rule(data=st.data(), batch=changes)
    def scenario(self, data, batch):
        graph, model = self.pick(data, has_snapshots)
        parent = data.draw(st.sampled_from(list(model.snapshots)))
        with self.unless_it_rounds(batch["add_edges"]):
            made = graph.commit(**batch, parent=parent)
            model.commit(batch, parent)
            assert (made.snapshot, made.scenario) == (model.tip, True)

    @needs(is_any)
    @rule(data=st.data(), batches=st.lists(changes, min_size=1, max_size=3))
    def stage(self, data, batches):
        graph, model = self.pick(data)
        for batch in batches:
            with self.unless_it_rounds(batch["add_edges"]):
                graph.stage(**batch)
                model.stage(batch)

    @needs(is_any)
    @rule(data=st.data(), edges=st.lists(edges), vertices=st.lists(vertices, max_size=3))
    def commit_networkx(self, data, edges, vertices):
        graph, model = self.pick(data)
        parent = data.draw(st.sampled_from([None, *model.snapshots]))
        batch = {"add_edges": edges, "add_vertices": vertices}
        content = Content(model.directed).after(**batch)
        state = nx.DiGraph() if model.directed else nx.Graph()
        state.add_nodes_from(content.vertices.items())
        state.add_edges_from((*ends, values) for ends, values in content.edges.items())
        with self.unless_it_rounds(edges):
            graph.commit_networkx(state, parent=parent)
            model.commit(batch, parent, clear=True)

    @needs(has_snapshots)
    @rule(data=st.data(), removed=ids, edge=st.tuples(ids, ids, weights))
    def commit_mutated(self, data, removed, edge):
        graph, model = self.pick(data, has_snapshots)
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

    @needs(can_erase)
    @rule(data=st.data())
    def erase(self, data):
        graph, model = self.pick(data, can_erase)
        vertex = data.draw(st.sampled_from(sorted(model.content(model.head).vertices)))
        graph.erase(vertex)
        model.erase(vertex)

    # Loads

    @needs(is_any)
    @rule(data=st.data(), edges=st.lists(edges, min_size=1))
    def load_snapshot(self, data, edges):
        graph, model = self.pick(data)
        if any(values.get("amount") == 0.5 for *_, values in edges):  # a column has one type
            edges = [edge for edge in edges if edge[3].get("amount") != BIG]
        with self.store.backend.reading() as reading:
            combine = StoredGraph(reading, graph.name).log.combine
        if combine != "last":  # a copy of a timed graph keeps its rule, which this model lacks
            key = Content(model.directed).key
            edges = list({key(a, b): (a, b, 1.0, more) for a, b, _, more in edges}.values())
        rows = [
            {"src": str(a), "dst": str(b), "weight": w, **given(more)} for a, b, w, more in edges
        ]
        with self.unless_it_rounds(edges):
            self.store.load(graph.name, pl.DataFrame(rows, infer_schema_length=None))
            model.load(edges)

    # Events

    @needs_room
    @rule(seed=seeds)
    def load_events(self, seed):
        """The seed chooses the shapes, window, combine and direction, and whether ids replace."""
        name = self.new_name()
        self.stories[name] = Story(self.store, seed, name)
        self.stories[name].load()

    @needs_a_story
    @rule(data=st.data(), seed=seeds)
    def append_late_and_new_events(self, data, seed):
        self.story(data, seed, with_periods=False).load()

    @needs_periods
    @rule(data=st.data(), seed=seeds, write=st.sampled_from(["commit", "scenario", "drop"]))
    def edit_a_timed_graph(self, data, seed, write):
        getattr(self.story(data, seed), write)()

    @needs_periods
    @rule(data=st.data(), seed=seeds, write=st.sampled_from(["retract", "erase"]))
    def remove_events(self, data, seed, write):
        getattr(self.story(data, seed), write)()

    @needs_periods
    @rule(data=st.data(), seed=seeds)
    def ask_cuts_layers_and_directions(self, data, seed):
        story = self.story(data, seed)
        check_views(story.model, story.rng)

    # Copies

    def copy(self, view, route):
        name = self.new_name()
        if route == "save":
            view.save(name)
        else:
            view.export(path := self.new_path(".parquet"))
            self.store.load(name, path)
        return name

    def go_on_with_a_copy(self, story, view, route):
        """Gives the copy's story, which so far has the model of the original."""
        name = self.copy(view, route)
        self.stories[name] = deepcopy(story, {id(self.store): self.store})
        self.stories[name].model.name = name
        return self.stories[name]

    @needs_room
    @needs(is_any)
    @rule(data=st.data(), route=routes)
    def copy_a_graph(self, data, route):
        graph, model = self.pick(data)
        self.models[self.copy(graph, route)] = model.copied()

    @needs_room
    @needs(has_snapshots)
    @rule(data=st.data(), least=weights, route=routes)
    def copy_a_view(self, data, least, route):
        graph, model = self.pick(data, has_snapshots)
        numbers = some_of(data, model.snapshots)
        view = graph.select(numbers).where(edges=pl.col("weight") >= least)
        expected = model.copied(numbers, lambda edge: edge["weight"] >= least)
        self.models[self.copy(view, route)] = expected

    @needs_room
    @needs_a_story
    @rule(data=st.data(), seed=seeds, route=routes)
    def copy_a_timed_graph_and_append(self, data, seed, route):
        story = self.story(data, seed, with_periods=False)
        self.go_on_with_a_copy(story, story.model.graph, route).load()

    @needs_room
    @needs_periods
    @rule(
        data=st.data(),
        seed=seeds,
        route=routes,
        every=st.sampled_from([5, 30]),
        window=st.sampled_from([7, "all"]),
        combine=st.sampled_from(COMBINES),
    )
    def copy_a_cut_and_append(self, data, seed, route, **options):
        story = self.story(data, seed)
        expected = story.model.cut(**options)
        story = self.go_on_with_a_copy(story, story.model.graph.cut(**options), route)
        model = story.model
        assert_same(graphs_of(model.graph), expected)
        if any(event.commit for event in model.events) or not expected:
            self.store.drop(model.name)  # the model has no period that only a commit makes
            del self.stories[model.name]
            return
        model.rule = replace(model.rule, **options)
        starts = starts_of(*span(model.events, model.rule.every), model.rule.every)
        model.line = {number: (start, False) for number, start in enumerate(starts, 1)}
        model.scenarios, model.dropped, model.tip = {}, set(), len(starts)
        story.load()

    @needs_room
    @needs_periods
    @rule(data=st.data(), route=routes)
    def copy_some_periods(self, data, route):
        """The copy is no longer cut by time, so it goes on with the dict model."""
        model = self.story(data, 0).model
        states = model.snapshots()
        numbers = some_of(data, states)
        view = model.graph.select(numbers)
        expected = Graph(model.rule.directed, tip=max(numbers))
        for number, parent in view.snapshots()["snapshot", "parent"].rows():
            content = Content.of(states[number])
            expected.snapshots[number] = Snapshot(content, parent, number in model.scenarios)
        self.models[self.copy(view, route)] = expected

    # Upkeep

    @needs(is_any)
    @rule(data=st.data(), edge=st.tuples(st.integers(0, 3), st.integers(0, 3)))
    def commit_from_another_process(self, data, edge):
        graph, model = self.pick(data)
        if not model.staged_updates:
            given = self.path, graph.name, edge, transactions.PAGE_RECORDS
            self.other_process.submit(commit_edge, *given).result()
            model.commit({"add_edges": [(*edge, 1.0, {})]})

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
        cache_bytes=st.sampled_from([None, 20_000, 60_000]),
    )
    def reopen(self, **options):
        self.store.close()
        self.store = gstar.open(self.path, **options)
        for story in self.stories.values():
            story.model.store = self.store

    # Checks

    @needs(has_snapshots)
    @rule(data=st.data())
    def read_some_snapshots(self, data):
        """These take fewer runs than a read of all."""
        graph, model = self.pick(data, has_snapshots)
        numbers = some_of(data, model.snapshots)
        assert contents(graph.select(numbers)) == {n: model.content(n) for n in numbers}

    @needs(has_snapshots)
    @rule(data=st.data())
    def read_in_reverse(self, data):
        graph, model = self.pick(data, has_snapshots)
        for number, found in contents(graph.reverse()).items():
            edges = model.content(number).edges
            assert found.edges == {found.key(b, a): values for (a, b), values in edges.items()}

    @invariant()
    def answers_are_those_of_a_fresh_store(self):
        """Of the graphs that have been written to since."""
        with self.store.backend.reading() as reading:
            states = reading.catalogue.graphs
        for name in sorted(name for name in states if states[name] != self.states.get(name)):
            if len(graph := self.store[name]):
                assert_fresh(graph.select(graph.snapshots()["snapshot"][-1]), self.rng)
        self.states = states

    @invariant()
    def the_store_equals_the_model(self):
        assert self.store.graphs() == sorted([*self.models, *self.stories])
        for story in self.stories.values():
            story.model.check()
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
    ("runs", "steps"), [(10, 25), pytest.param(30, 40, marks=pytest.mark.slow)]
)
def test_any_order_of_writes_matches_the_model(tiny, other_process, runs, steps):
    run_state_machine_as_test(
        Writes,
        settings=settings(
            max_examples=runs,
            stateful_step_count=steps,
            derandomize=True,
            phases=[Phase.generate],  # shrinking takes many minutes
            deadline=None,
            suppress_health_check=list(HealthCheck),
        ),
    )
