"""The reference for timed graphs: a list of events, cut a snapshot at a time by the definition."""

from dataclasses import dataclass, field, replace

import networkx as nx
import polars as pl

from tests.support.model import assert_same, graphs_of

FOREVER = float("inf")
NEAR_PERIODS = 100


@dataclass(frozen=True)
class Event:
    """Of an edge; or, with `dst` None, of a vertex. `shape` is event, interval, add or remove."""

    src: int
    dst: int | None
    time: float
    shape: str = "event"
    end: float = FOREVER
    weight: float = 1.0
    attributes: dict = field(default_factory=dict)
    commit: int = 0
    """The snapshot of the commit that it records."""


@dataclass(frozen=True)
class Rule:
    every: int = 10
    window: int | str | None = None
    combine: str = "last"
    directed: bool = True

    def options(self):
        return dict(vars(self))


def in_order(events):
    """By time, and then as they came, but a commit's first."""
    return sorted(events, key=lambda event: (event.time, not event.commit))


def lifetimes(events):
    """Each vertex's intervals, with those that touch made one."""
    found = {}
    for event in in_order(e for e in events if e.dst is None and e.shape == "interval"):
        own, end = found.setdefault(event.src, []), max(event.end, event.time + 1)
        if own and event.time <= own[-1]:
            own[-1] = max(own[-1], end)
        else:
            own.append(end)
    return found


def snapshot(events, rule, start, end, commit=0, keep=lambda event: True):
    """The period [start, end); or the commit of that number, which follows it."""
    reach = -FOREVER if rule.window in (None, "all") else end - rule.window
    meets = start if rule.window is None else reach
    over = {v: [e for e in ends if e <= meets] for v, ends in lifetimes(events).items()}
    alive = []
    for event in in_order(e for e in events if e.time < end or 0 < e.commit <= commit):
        if event.shape == "remove":
            alive = [old for old in alive if not _removes(event, old, rule)]
        elif (
            {"event": event.time >= reach, "interval": max(event.end, event.time + 1) > meets}.get(
                event.shape, True
            )
            and not any(event.time < e for v in (event.src, event.dst) for e in over.get(v, []))
            and (event.dst is None or keep(event))
        ):
            alive.append(event)

    graph, edges = nx.DiGraph() if rule.directed else nx.Graph(), {}
    for event in alive:
        if event.dst is None:
            graph.add_node(event.src, **_given(event.attributes))
        else:
            edges.setdefault(_pair(event, rule), []).append(event)
    graph.add_edges_from((*pair, merged(own, rule.combine)) for pair, own in edges.items())
    return graph


def merged(events, combine):
    if combine in ("sum", "count"):
        weights = (e.weight if combine == "sum" or e.commit else 1 for e in events)
        agreed = {
            name: value
            for name, value in events[0].attributes.items()
            if all(event.attributes.get(name) == value for event in events)
        }
        return {"weight": sum(weights), **_given(agreed)}
    choose = {"last": max, "max": max, "min": min}[combine]
    winner = events[-1] if combine == "last" else choose(events[::-1], key=lambda e: e.weight)
    return {"weight": winner.weight, **_given(winner.attributes)}


def _given(attributes):
    return {name: value for name, value in attributes.items() if value is not None}


def _pair(event, rule):
    ends = event.src, event.dst
    return ends if rule.directed or event.dst is None else tuple(sorted(ends))


def _removes(removal, event, rule):
    if removal.dst is None:
        return removal.src in (event.src, event.dst)
    layer = removal.attributes.get("kind")
    same_layer = layer is None or layer == event.attributes.get("kind")
    return _pair(removal, rule) == _pair(event, rule) and same_layer


def span(events, every):
    times = [event.time for event in events if event.dst is not None]
    near = [
        event.end
        for event in events
        if event.dst is not None and event.end <= event.time + NEAR_PERIODS * every
    ]
    return (min(times), max(times + near)) if times else None


def starts_of(low, high, every):
    return range(low // every * every, high + 1, every)


def frame(events):
    """As a user would give them, with no more columns than their shapes need."""
    shapes = {event.shape for event in events}
    columns = {
        name: [getattr(e, name) for e in events] for name in ("src", "dst", "time", "weight")
    }
    if "interval" in shapes:
        columns["end"] = pl.Series([None if e.end == FOREVER else e.end for e in events], dtype=int)
    if shapes not in ({"event"}, {"interval"}):
        columns["action"] = [event.shape.replace("interval", "add") for event in events]
    return pl.DataFrame(columns | _attribute_columns(events))


def vertex_frame(events):
    columns = {"vertex": [e.src for e in events], "time": [e.time for e in events]}
    if events[0].shape == "interval":
        columns["end"] = pl.Series([None if e.end == FOREVER else e.end for e in events], dtype=int)
    return pl.DataFrame(columns | _attribute_columns(events))


def _attribute_columns(events):
    names = dict.fromkeys(name for event in events for name in event.attributes)
    return {name: [event.attributes.get(name) for event in events] for name in names}


class EventModel:
    """Applies each write to a timed graph, and to a list of events."""

    def __init__(self, store, name, rule, event_id=None):
        self.store, self.name, self.rule, self.event_id = store, name, rule, event_id
        self.events = []
        self.line = {}
        """For each snapshot of the main line: its period's start, and whether it is a commit."""
        self.scenarios = {}
        self.dropped = set()
        self.tip = 0

    @property
    def graph(self):
        return self.store[self.name]

    def load(self, events, vertices=()):
        before = self.snapshots()
        ends = {end for event in events for end in (event.src, event.dst)}
        if not before and ends.isdisjoint(vertex.src for vertex in vertices):
            vertices = ()  # a first load refuses a table that matches no edge
        options = {
            "event_id": self.event_id,
            "vertices": vertex_frame(vertices) if vertices else None,
        }
        loaded = self.store.load(self.name, frame(events), **self.rule.options(), **options)
        self.events += vertices
        for event in events:
            self._put(event)
        line = dict(self.line)
        self._fit_periods()
        self._check_revised(before, loaded.report.revised, line)

    def _put(self, event):
        for at, old in enumerate(self.events if self.event_id else ()):
            if old.dst is not None and not old.commit:
                if old.attributes[self.event_id] != event.attributes[self.event_id]:
                    continue
                if old.time == event.time:
                    self.events[at] = event
                    return
                del self.events[at]
                break
        self.events.append(event)

    def retract(self, condition, doomed):
        before, count = self.snapshots(), len(self.events)
        removed = self.graph.retract(condition)
        self.events = [e for e in self.events if e.dst is None or not doomed(e)]
        line = dict(self.line)
        self._fit_periods()
        assert removed.events == count - len(self.events)
        self._check_revised(before, removed.revised, line)

    def erase(self, vertex):
        self.graph.erase(vertex)
        self.events = [event for event in self.events if vertex not in (event.src, event.dst)]
        for scenario in self.scenarios.values():
            scenario.remove_nodes_from([vertex])
        self._fit_periods()

    def drop(self, number):
        self.graph.drop_snapshots(number)
        self.dropped.add(number)

    def commit(
        self, parent=None, remove_edges=(), remove_vertices=(), add_vertices=(), add_edges=()
    ):
        old = self.snapshots()[parent or max(self.line)]
        self.tip += 1
        made = self.graph.commit(
            add_edges,
            remove_edges=remove_edges,
            remove_vertices=remove_vertices,
            add_vertices=add_vertices,
            parent=parent,
        )
        new = old.copy()
        new.remove_edges_from(remove_edges)
        new.remove_nodes_from(remove_vertices)
        new.add_nodes_from(add_vertices)
        new.add_edges_from((a, b, {"weight": weight, **more}) for a, b, weight, more in add_edges)
        assert made.snapshot == self.tip
        if parent:
            self.scenarios[self.tip] = new
            return
        start = self.line[max(self.line)][0]
        self.line[self.tip] = start, True
        self._record(old, new, start + self.rule.every, remove_vertices, add_vertices, add_edges)
        assert_same({0: self.snapshots()[self.tip]}, {0: new})

    def _record(self, old, new, time, removed, added, edges):
        def happen(src, dst, shape, weight=1.0, **attributes):
            self.events.append(Event(src, dst, time, shape, FOREVER, weight, attributes, self.tip))

        removed = [vertex for vertex in removed if vertex in old]
        lost = [edge for edge in old.edges if not new.has_edge(*edge)]
        set_ = {_pair(Event(a, b, 0), self.rule) for a, b, *_ in edges}
        for vertex in removed:
            happen(vertex, None, "remove")
        for vertex in {v for v, _ in added} | {v for edge in set_ for v in edge}:
            known = {} if vertex in removed or vertex not in old else old.nodes[vertex]
            happen(vertex, None, "add", **dict(new.nodes[vertex].items() - known.items()))
        for vertex in {v for edge in lost for v in edge} - set(removed):
            happen(vertex, None, "event")
        for edge in [*lost, *(edge for edge in set_ if old.has_edge(*edge))]:
            happen(*edge, "remove")
        for edge in set_:
            happen(*edge, "add", **new.edges[edge])

    def _fit_periods(self):
        every = self.rule.every
        low, high = span([e for e in self.events if not e.commit], every) or (None, -FOREVER)
        while self.line:
            *earlier, head = self.line
            start, is_commit = self.line[head]
            if is_commit or start <= high or (earlier and earlier[-1] in self.dropped):
                break
            del self.line[head]
            self.tip -= head == self.tip
        if low is not None:
            low = self.line[max(self.line)][0] + every if self.line else low
            for start in starts_of(low, high, every):
                self.tip += 1
                self.line[self.tip] = start, False

    def snapshots(self, keep=lambda event: True, rule=None):
        rule = rule or self.rule
        found = {
            n: snapshot(self.events, rule, start, start + rule.every, n * is_commit, keep)
            for n, (start, is_commit) in self.line.items()
        }
        return {n: g for n, g in sorted((found | self.scenarios).items()) if n not in self.dropped}

    def cut(self, keep=None, **options):
        rule = replace(self.rule, **options)
        chosen = [
            e for e in self.events if not keep or e.shape == "remove" or e.dst is None or keep(e)
        ]
        if not (times := span(chosen, rule.every)):
            return {}
        start, is_commit = self.line[max(self.line)] if self.line else (0, False)
        high = max(times[1], start + self.rule.every) if is_commit and not keep else times[1]
        starts = enumerate(starts_of(times[0], high, rule.every), 1)
        return {n: snapshot(chosen, rule, start, start + rule.every) for n, start in starts}

    def _check_revised(self, before, revised, line):
        after = self.snapshots()
        moved = {n for n in line if self.line.get(n, line[n]) != line[n]}
        assert revised == [
            n
            for n in before
            if n in after and (n in moved or not nx.utils.graphs_equal(before[n], after[n]))
        ]

    def check(self):
        assert_same(graphs_of(self.graph), self.snapshots())
        listed = self.graph.events().to_polars()
        loaded = [e for e in in_order(self.events) if e.dst is not None]
        assert listed["time"].to_list() == [event.time for event in loaded]
        found = listed.filter(pl.Series([not e.commit for e in loaded], dtype=bool))
        assert found["src", "dst", "weight"].rows() == [
            (*_pair(e, self.rule), None if e.shape == "remove" else e.weight)
            for e in loaded
            if not e.commit
        ]
