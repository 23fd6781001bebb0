"""Seeded random writes to a timed graph, and checks of its views, against the event model."""

import random
from copy import copy
from dataclasses import replace

from tests.support.event_model import FOREVER, Event, EventModel, Rule, snapshot
from tests.support.model import assert_same, graphs_of

COMBINES = ("last", "sum", "min", "max", "count")
MIXES = (["event"], ["interval"], ["add", "remove"], ["event", "interval", "add", "remove"])
VERTICES = range(6)


class Story:
    """Seeded random writes to one graph."""

    def __init__(self, store, seed, name="g"):
        rng = self.rng = random.Random(seed)
        window = rng.choice([None, None, 4, 10, 25, "all"])
        rule = Rule(10, window, COMBINES[seed % 5], rng.random() < 0.7)
        self.shapes = MIXES[seed // 5 % 4]
        self.model = EventModel(store, name, rule, "id" if rng.random() < 0.4 else None)
        self.now = 20
        self.count = 0

    def event(self):
        rng = self.rng
        self.count += 1
        shape = rng.choice(self.shapes)
        time = self.now + rng.choice([0, 0, rng.randrange(8), -rng.randrange(45)])
        end = rng.choice([FOREVER, time, time + rng.randrange(25), time + 5000])
        if len(self.shapes) > 1 and end == FOREVER:
            end = time + 10  # beside an action column, an empty end means an addition
        attributes = {
            "kind": rng.choice(["wire", "card", None]),
            "fee": rng.choice([1, 2, 2, None]),
            "id": rng.randrange(self.count) if rng.random() < 0.3 else self.count,
        }
        src, dst, weight = rng.choice(VERTICES), rng.choice(VERTICES[:4]), rng.randrange(1, 5) / 2
        return Event(
            src, dst, time, shape, end if shape == "interval" else FOREVER, weight, attributes
        )

    def vertex_events(self):
        rng, shape = self.rng, self.rng.choice(["add", "interval"])
        times = [self.now + rng.randrange(-30, 20) for _ in range(3)]
        ends = [
            t + rng.choice([0, 10, 17, FOREVER]) if shape == "interval" else FOREVER for t in times
        ]
        ends[0] = times[0] + 10 if shape == "interval" else FOREVER
        return [
            Event(
                rng.randrange(8), None, t, shape, end, attributes={"age": rng.choice([1, 2, None])}
            )
            for t, end in zip(times, ends, strict=True)
        ]

    def load(self):
        self.now += self.rng.choice([0, 1, 4, 13])
        events = [self.event() for _ in range(self.rng.choice([1, 3, 12, 50]))]
        self.model.load(events, self.vertex_events() if self.rng.random() < 0.2 else ())

    def commit(self, parent=None):
        rng = self.rng
        state = self.model.snapshots()[parent or max(self.model.line)]
        self.model.commit(
            parent,
            remove_edges=rng.sample(list(state.edges), min(len(state.edges), rng.randrange(3))),
            remove_vertices=rng.sample(VERTICES, rng.random() < 0.3),
            add_vertices=[(rng.randrange(8), {"age": rng.randrange(3)})] * rng.randrange(2),
            add_edges=[
                (
                    rng.choice(VERTICES),
                    rng.choice(VERTICES),
                    7.0,
                    rng.choice([{}, {"kind": "wire"}]),
                )
                for _ in range(rng.randrange(3))
            ],
        )

    def scenario(self):
        self.commit(self.rng.choice(list(self.model.snapshots())))

    def retract(self):
        time, vertex = self.now - self.rng.randrange(40), self.rng.choice(VERTICES)
        self.model.retract(
            *self.rng.choice(
                [
                    (f"time < {time}", lambda e: e.time < time),
                    (f"time >= {time}", lambda e: e.time >= time),
                    (f"src = {vertex} OR dst = {vertex}", lambda e: vertex in (e.src, e.dst)),
                    ("id % 4 = 1", lambda e: e.attributes.get("id", 0) % 4 == 1),
                ]
            )
        )

    def erase(self):
        if present := sorted({v for graph in self.model.snapshots().values() for v in graph}):
            self.model.erase(self.rng.choice(present))

    def drop(self):
        if others := sorted(self.model.snapshots().keys() - {max(self.model.line)}):
            self.model.drop(self.rng.choice(others))

    def step(self):
        writes = [self.load] * 8 + [self.commit, self.scenario, self.retract] * 2
        write = self.rng.choice([*writes, self.erase, self.drop, self.model.store.compact])
        (write if self.model.line else self.load)()


def check_directions(model, options):
    """An undirected load differs where there are removals, which there end both directions."""
    graph, states = model.graph, model.snapshots()
    turned = {n: state.reverse() if state.is_directed() else state for n, state in states.items()}
    assert_same(graphs_of(graph.reverse()), turned)
    for number, found in graphs_of(graph.undirected()).items():
        assert found.adj.keys() == states[number].adj.keys()
        assert {*map(frozenset, found.edges)} == {*map(frozenset, states[number].edges)}
    if not any(event.shape == "remove" or event.commit for event in model.events):
        both = copy(model)
        both.rule = replace(model.rule, directed=False)
        assert_same(graphs_of(graph.undirected().cut(**options)), both.cut(**options))


def check_views(model, rng):
    graph = model.graph
    options = {
        "every": rng.choice([5, 10, 30]),
        "window": rng.choice([7, 20, "all"]),
        "combine": rng.choice(COMBINES),
    }
    options = {name: value for name, value in options.items() if rng.random() < 0.7}
    assert_same(graphs_of(graph.cut(**options)), model.cut(**options))
    if "fee" in graph.describe().edge_attributes:
        expected = model.cut(lambda event: event.attributes.get("fee") == 2, **options)
        assert_same(graphs_of(graph.cut(where="fee = 2", **options)), expected)

    start, end = sorted(rng.sample(range(-20, 90), 2))
    expected = snapshot(model.events, replace(model.rule, window=end - start), start, end)
    assert_same(graphs_of(graph.between(start, end)), {1: expected})

    check_directions(model, options)

    def is_wire(event):
        return event.attributes.get("kind") == "wire"

    if any(map(is_wire, model.events)):
        wires, whole = model.snapshots(is_wire), model.snapshots()
        main = [number for number in wires if number in model.line]
        found = graphs_of(graph.layers(["wire"]))
        assert_same({n: found[n] for n in main}, {n: wires[n] for n in main})
        for number in main:
            wires[number].add_nodes_from(whole[number].nodes(data=True))
        found = graphs_of(graph.where(edges="kind = 'wire'"))
        assert_same({n: found[n] for n in main}, {n: wires[n] for n in main})
