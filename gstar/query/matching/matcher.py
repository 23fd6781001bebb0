"""Runs a plan. A *task* takes a slice of the starting candidates through all the stages.

Stages are generators, so each holds one batch of partials however many matches there are. Tasks
run on any thread and are given out in order, so the order of the matches never depends on threads.
"""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import NamedTuple, TypeVar

import numpy as np

from gstar.model.arrays import Flags, Ints
from gstar.model.ids import Ids
from gstar.model.versions import Versions
from gstar.query.matching import partials as sizes
from gstar.query.matching import paths, search
from gstar.query.matching.conditions import Test
from gstar.query.matching.hosts import AFTER, BACK, REACH, Host, Log
from gstar.query.matching.index import Arcs, Index, Side, index_of
from gstar.query.matching.judging import Judge
from gstar.query.matching.partials import FIRST, STOP, UNBOUND, VERTICES, edge_column, unbound
from gstar.query.matching.plan import Stage, plan_of
from gstar.threads import in_order
from gstar_query.patterns import Edge, Pattern, linked

TASK_ROWS = 64, 1 << 15
"""Tasks start small, so that the first matches come soon, and double."""
SLAB_ROWS = 1 << 14
"""At least so many events share an index."""

Outcome = TypeVar("Outcome")
Binder = Callable[[Ints], Iterable[Ints]]
Report = Callable[[float], None]
"""Takes the share of the search that is done."""


class Task(NamedTuple):
    seeds: slice
    binders: list[Binder]


class Matcher:
    def __init__(
        self, pattern: Pattern, host: Host, ids: Ids, tests: Sequence[Test], threads: int
    ) -> None:
        self._pattern = pattern
        self._host = host
        self._ids = ids
        self._threads = threads
        self.judge = Judge(pattern, host, ids, tests)
        self._arcs = self.judge.candidates()
        counts = [len(arcs) for arcs in self._arcs]
        self.plan = plan_of(pattern, counts, self._path_ends(), self.judge.waiting)

    def steps(self) -> Iterator[str]:
        """The order of the work, in words."""
        pattern = self._pattern
        for edge, end, count in self.judge.lookups:
            shown = pattern.shown(pattern.edges[edge])
            yield f"look up {shown} at ({pattern.vertices[end] or ''}), vertices: {count:,}"
        yield from self.plan.lines(pattern)

    def _path_ends(self) -> dict[int, int]:
        """Those that the search may start from, each with the count of vertices that it may be."""
        edges, allowed = self._pattern.edges, self.judge.allowed
        if isinstance(self._host, Log) and len(edges) > 1:
            return {}  # the other edges give the path its window
        has_plain = not all(edge.hops for edge in edges)
        return {
            end: int(allowed[end].sum()) if end in allowed else len(self._ids)
            for edge in edges
            for end in (edge.left, edge.right)
            if edge.hops and (end in allowed or not has_plain)
        }

    def found(self, span: range, report: Report) -> Generator[Ints, None, None]:
        """The matches that are alive in the span, with their lifetimes cut to it."""

        def begun(batches: Iterator[Ints]) -> tuple[list[Ints], Iterator[Ints]]:
            """A thread works only a few batches ahead. The reader does what is left."""
            ahead = []
            count = 0
            for batch in batches:
                ahead.append(batch)
                if (count := count + len(batch)) >= 8 * sizes.PARTIAL_ROWS:
                    break
            return ahead, batches

        for ahead, rest in self.by_task(begun, span, report):
            yield from ahead
            yield from rest

    def by_task(
        self, use: Callable[[Iterator[Ints]], Outcome], span: range, report: Report
    ) -> Iterator[Outcome]:
        """What `use` makes of each task's matches, on the task's thread."""
        count, seeds = self._seeds(span)

        def through(partials: Ints, binders: list[Binder], at: int) -> Iterator[Ints]:
            if at == len(binders):
                yield partials
                return
            for batch in binders[at](partials):
                for test in self.plan.stages[at].tests:
                    batch = self.judge.kept(test, batch) if len(batch) else batch
                if len(batch):
                    yield from through(batch, binders, at + 1)

        def run(task: Task) -> tuple[int, Outcome]:
            return task.seeds.stop, use(through(seeds(task.seeds), task.binders, 0))

        report(0)
        threads = self._threads if count > TASK_ROWS[0] else 1
        for done, outcome in in_order(run, self._tasks(count), threads):
            yield outcome
            report(done / count)

    def _tasks(self, count: int) -> Iterator[Task]:
        size, most = TASK_ROWS
        most = min(max(count // 32, 64 * size), most)
        for start, end, binders in self._slabs(count) if count else ():
            while start < end:
                yield Task(slice(start, min(start + size, end)), binders)
                start += size
                size = min(2 * size, most)

    def _slabs(self, count: int) -> Iterator[tuple[int, int, list[Binder]]]:
        """Ranges of the starting candidates, each with its binders.

        A match lies near its start in time. So each slab of events gets an index of just its
        surroundings, whose lists stay short however long the log is.
        """
        if not isinstance(self._host, Log) or self.plan.vertex is not None:
            yield 0, count, self._whole_binders
            return
        order, rows = self._host.order, self._arcs[self.plan.stages[0].edges[0]].rows
        start = 0
        while start < count:
            first = int(rows[start])
            low, high = order[first, [BACK, REACH]].tolist()
            size = max(SLAB_ROWS, len(self._ids), 4 * (high - low))
            end = int(rows.searchsorted(np.int32(min(first + size, len(order)))))
            limits = np.array([low, order[rows[end - 1], REACH]], np.int32)
            near = {arcs: arcs[slice(*arcs.rows.searchsorted(limits))] for arcs in self._arcs}
            yield start, end, self._binders([near[arcs] for arcs in self._arcs])
            start = end

    def _seeds(self, span: range) -> tuple[int, Callable[[slice], Ints]]:
        """The count of starting candidates, and a way to get the partials of some."""
        if (vertex := self.plan.vertex) is None:
            edge = self.plan.stages[0].edges[0]
            arcs = self._arcs[edge]
            if arcs.lives and len(span) < self._host.span:
                first, stop = arcs.lives
                arcs = arcs[((first < span.stop) & (stop > span.start))[arcs.rows]]
            return len(arcs), lambda task: self._of_arcs(edge, arcs[task], span)
        codes = self._ids.in_order
        if vertex in self.judge.allowed:
            codes = codes[self.judge.allowed[vertex][codes]]

        def of_vertices(task: slice) -> Ints:
            partials = unbound(self._pattern, len(codes[task]))
            partials[:, FIRST], partials[:, STOP] = span.start, span.stop
            partials[:, VERTICES + vertex] = codes[task]
            return partials

        return len(codes), of_vertices

    def _of_arcs(self, edge: int, arcs: Arcs, span: range) -> Ints:
        tail, head = self._pattern.edges[edge].ends
        arcs = arcs if tail == head else arcs[arcs.tails != arcs.heads]
        partials = unbound(self._pattern, len(arcs))
        partials[:, FIRST], partials[:, STOP] = span.start, span.stop
        if arcs.lives:
            partials[:, FIRST] = np.maximum(arcs.lives[0][arcs.rows], span.start)
            partials[:, STOP] = np.minimum(arcs.lives[1][arcs.rows], span.stop)
        partials[:, VERTICES + tail], partials[:, VERTICES + head] = arcs.tails, arcs.heads
        partials[:, edge_column(self._pattern, edge)] = arcs.rows
        return partials

    @cached_property
    def _whole_binders(self) -> list[Binder]:
        return self._binders(self._arcs)

    @cached_property
    def _mirrored_order(self) -> Ints:
        return paths.mirrored_order(self._host.order)

    def _binders(self, arcs: list[Arcs]) -> list[Binder]:
        """One for each stage. Stages of plain edges share one index."""
        pattern = self._pattern
        sections: dict[tuple[Arcs, Side], int] = {}
        tables = {
            at: np.array([self._described(e, arcs[e], stage, sections) for e in stage.edges])
            for at, stage in enumerate(self.plan.stages)
            if stage.bound and not pattern.edges[stage.edges[0]].hops
        }
        index = index_of(list(sections), len(self._ids), self._threads)

        def binder(at: int, stage: Stage) -> Binder:
            if not stage.bound:
                return lambda seeds: [seeds]
            if at not in tables:
                return self._path_binder(stage, arcs[stage.edges[0]])
            return partial(
                search.extended,
                edges=tables[at],
                first_edge=edge_column(pattern, 0),
                index=index,
                order=self._host.order,
            )

        return [binder(at, stage) for at, stage in enumerate(self.plan.stages)]

    def _described(
        self, at: int, arcs: Arcs, stage: Stage, sections: dict[tuple[Arcs, Side], int]
    ) -> list[int]:
        """An edge's row for `search`. `sections` gains those by which it may be looked up."""
        edges = self._pattern.edges
        tail, head = edges[at].ends
        may_be_bound = linked(stage.bound, [edges[other] for other in stage.edges if other != at])
        needed: dict[Side, bool] = {
            "tail": tail in may_be_bound and head not in stage.bound,
            "head": head in may_be_bound and tail not in stage.bound,
            "pair": {tail, head} <= may_be_bound,
        }
        numbers = [
            sections.setdefault((arcs, side), len(sections)) if is_needed else UNBOUND
            for side, is_needed in needed.items()
        ]
        return [VERTICES + tail, VERTICES + head, edge_column(self._pattern, at), *numbers]

    def _path_binder(self, stage: Stage, arcs: Arcs) -> Binder:
        (at,) = stage.edges
        edge, order = self._pattern.edges[at], self._host.order
        is_forward = edge.left in stage.bound
        source, target = (edge.left, edge.right) if is_forward else (edge.right, edge.left)
        if not (is_forward or arcs.lives):
            arcs, order = paths.mirrored(arcs, len(order)), self._mirrored_order
        side: Side = "tail" if is_forward == (edge.arrow != "<-") else "head"
        index = index_of([(arcs, side)], len(self._ids), 1)
        assert edge.hops
        least = edge.hops[0]

        def bind(partials: Ints) -> Iterator[Ints]:
            for reached in self._reached(edge, index, order, partials, source):
                reached = reached[reached.weights >= least]
                found = partials[reached.src]
                fits = self._fits(found, target, reached.dst, target in stage.bound)
                found[:, FIRST], found[:, STOP] = reached.first, reached.stop
                found[:, VERTICES + target] = reached.dst
                found[:, edge_column(self._pattern, at)] = reached.weights
                yield found[fits]

        return bind

    def _reached(
        self, edge: Edge, index: Index, order: Ints, partials: Ints, source: int
    ) -> Iterator[Versions]:
        assert edge.hops
        sources, low, high = partials[:, [VERTICES + source, FIRST, STOP]].T.copy()
        if not isinstance(self._host, Log):
            return paths.in_snapshots(index, sources, low, high, edge.hops[1])
        events = partials[:, edge_column(self._pattern, 0) : -1]  # the path is the last edge
        if events.size:
            low, high = (
                self._host.order[events[:, -1], AFTER],
                self._host.order[events[:, 0], REACH],
            )
            if source != edge.left:
                low, high = len(order) - high, len(order) - low
        return paths.among_events(index, sources, low, high, edge.hops[1], order, not events.size)

    def _fits(self, partials: Ints, vertex: int, codes: Ints, is_bound: bool) -> Flags:
        if is_bound:
            return np.asarray(partials[:, VERTICES + vertex] == codes)
        taken = partials[:, VERTICES : edge_column(self._pattern, 0)]
        fits: Flags = np.asarray((taken != codes[:, None]).all(axis=1))
        return fits & self.judge.allowed[vertex][codes] if vertex in self.judge.allowed else fits
