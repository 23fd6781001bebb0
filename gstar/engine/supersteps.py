"""The base case: supersteps on a batch, in which each vertex pulls from its senders' outboxes.

A lane freezes when its snapshot is done, so an answer does not depend on the other lanes. With the
vertices spread over workers, `post` and an exchange of rows come before each superstep.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gstar import progress, threads
from gstar.compiled import inline, kernel
from gstar.engine.adjacency import arcs, group
from gstar.engine.batch import LOOK_AHEAD, Batch, Links, masks_by, width_for
from gstar.engine.codegen import Rules, lanes_table, run
from gstar.engine.lowering import Lowered
from gstar.engine.program import Program
from gstar.engine.scene import Scene
from gstar.engine.schedule import Runner, Sheet, Task
from gstar.engine.tracing import COMBINES, explained
from gstar.errors import ConvergenceError
from gstar.interface.outcomes import Stats
from gstar.model.arrays import Floats, Ints, Longs, Masks
from gstar.model.versions import Versions

LEAST_SHARED_EDGES = 400_000
"""From this size, threads share the vertices of a lone batch."""

Outcome = tuple[int, Floats]
"""The lanes in which a value changed, and each aggregator by lane."""


class Control:
    """Merges aggregators and decides which lanes go on. `graph` is the table that rules read."""

    def __init__(self, program: Program, numbers: Longs, counts: Longs) -> None:
        self._program, self._numbers = program, numbers
        self.graph = lanes_table(2 + len(program.aggregators), len(counts))
        self.graph[0] = counts
        self.superstep = 0
        self._lanes = [lane for lane in range(len(numbers)) if counts[lane]]

    @property
    def running(self) -> int:
        return sum(1 << lane for lane in self._lanes)

    def advance(self, outcomes: list[Outcome]) -> None:
        program, changed = self._program, 0
        for bits, _ in outcomes:
            changed |= bits
        totals = outcomes[0][1]
        for _, other in outcomes[1:]:
            merges = (COMBINES[how][2] for how in program.aggregators.values())
            totals = np.array([m(a, b) for m, a, b in zip(merges, totals, other, strict=True)])
        if len(totals):
            self.graph[2:, self._lanes] = totals[:, self._lanes]
        if self.superstep == program.iterations:
            self._lanes = []
        elif self.superstep:
            fixed = program.iterations is not None
            rows = self.graph.T.tolist()
            moving = (lane for lane in self._lanes if fixed or changed >> lane & 1)
            self._lanes = [lane for lane in moving if not self._done(rows[lane])]
        limit = max(program.max_supersteps, self.graph[0].max() + 1 if program.monotone else 0)
        if self._lanes and self.superstep >= (program.iterations or limit):
            raise ConvergenceError(
                f"{type(program).__name__} did not finish G{self._numbers[self._lanes[0]]} in "
                f"{self.superstep:,} supersteps. Allow a larger tol or max_supersteps."
            )
        self.superstep += bool(self._lanes)
        self.graph[1, self._lanes] = self.superstep

    def _done(self, row: list[float]) -> bool:
        names = ("vertices", "superstep", *self._program.aggregators)
        try:
            return self._program.done(SimpleNamespace(**dict(zip(names, row, strict=True))))
        except Exception as error:
            raise explained(self._program, "done", error) from None


class Supersteps:
    """The tables of one batch. `edges` are those of the graph, whichever way messages go."""

    def __init__(
        self, lowered: Lowered, batch: Batch, links: Links, narrow: bool, inputs: dict[str, Any]
    ) -> None:
        self._lowered, self.batch, self._links = lowered, batch, links
        self._rules = lowered.rules(batch.width, narrow)
        outbox = batch.table(len(lowered.outbox), np.float32 if narrow else np.float64)
        self._tables = {
            **{name: values[batch.vertices] for name, values in lowered.vertex.given.items()},
            **{f"result{at}": batch.table() for at in range(len(lowered.columns))},
            "state": batch.table(lowered.fields),
            "outbox": outbox,
            "next": outbox
            if lowered.program.in_place
            else batch.table(len(lowered.outbox), outbox.dtype),
            "weights": links.weights,
            "inbox": np.empty(0),  # only workers have one
            **inputs,
        }
        neutral = [COMBINES[how][0] for how in lowered.program.aggregators.values()]
        self._neutral_totals = np.repeat(neutral, batch.width).reshape(-1, batch.width)
        self._bound: dict[tuple[int, int], tuple[Longs, Floats]] = {}
        self._turn = 0

    def _call(self, step: Callable[..., int], share: int, *arguments: Any) -> Outcome:
        if (share, self._turn) not in self._bound:
            tables = {**self._tables, "totals": self._neutral_totals.copy()}
            if self._turn:
                tables["outbox"], tables["next"] = tables["next"], tables["outbox"]
            self._bound[share, self._turn] = self._rules.bind(tables), tables["totals"]
        addresses, totals = self._bound[share, self._turn]
        totals[:] = self._neutral_totals
        return step(self._rules, addresses, self.batch.present, *arguments), totals

    def start(self) -> Outcome:
        outcome = self._call(_start, 0)
        self._turn ^= 1
        return outcome

    def step(self, running: int, shares: int = 1) -> list[Outcome]:
        offsets = self._links.offsets
        cuts = [0, len(self.batch)]
        if shares > 1:
            cuts[1:1] = offsets.searchsorted(np.arange(1, shares) * offsets[-1] // shares).tolist()

        def work(item: tuple[int, tuple[int, int]]) -> Outcome:
            return self._call(_superstep, item[0], running, *self._links[:3], *item[1])

        outcomes = list(threads.in_order(work, enumerate(pairwise(cuts)), shares))
        self._turn ^= 1
        return outcomes

    def outbox(self) -> NDArray[Any]:
        """What the next superstep reads, with a row for each vertex."""
        table = self._tables["next" if self._turn else "outbox"]
        return table.reshape(len(self.batch), len(self._lowered.outbox) * self.batch.width)  # type: ignore[no-any-return]

    def post(self, links: Links) -> None:
        """Combine the messages along other edges into the `inbox` table."""
        tables = {
            **self._tables,
            "outbox": self.outbox(),
            "weights": links.weights,
            "totals": self._neutral_totals,
        }
        _post(self._rules, self._rules.bind(tables), *links[:3])

    def sheet(self) -> Sheet:
        self._call(finish, 0)
        columns = [self._tables[f"result{at}"] for at in range(len(self._lowered.columns))]
        return Sheet(self.batch.positions, self.batch.vertices, columns)


def degree_tables(rules: Rules, batch: Batch, edges: Versions, loops: Versions) -> dict[str, Any]:
    """The tables of degrees that the rules read. An undirected edge is in `edges` both ways."""
    makers: dict[str, Callable[[], NDArray[Any]]] = {
        "out_degree": lambda: batch.tally(edges, edges.src),
        "in_degree": lambda: batch.tally(edges, edges.dst),
        "out_weight": lambda: batch.tally(edges, edges.src, weighted=True),
        "loop_weight": lambda: batch.tally(loops, loops.src, weighted=True),
        "loops": lambda: masks_by(loops, batch.span, len(batch.local))[batch.vertices],
    }
    return {name: make() for name, make in makers.items() if rules.uses(name)}


def task(lowered: Lowered, scene: Scene, edges: Versions) -> Task:
    program, width = lowered.program, width_for(len(scene), scene.size)
    ways = arcs(edges, scene.directed, program.direction, program.self_loops)
    adjacency = group(ways.dst, ways.src, ways, scene.size)
    forward, loops = arcs(edges, scene.directed), edges[edges.src == edges.dst]
    lone = len(scene) <= width and len(ways) >= LEAST_SHARED_EDGES
    rules = lowered.rules(width, program.rounds_messages)

    def runner() -> Runner:
        warm = np.full(scene.size, np.nan)
        links = None

        def compute(positions: range, stats: Stats) -> Iterator[Sheet]:
            nonlocal links
            batch = Batch(positions, width, scene.vertices, scene.size)
            links = batch.links(adjacency, links)
            inputs = degree_tables(rules, batch, forward, loops) | {"warm": warm[batch.vertices]}
            try:
                sheet = solve(batch, links, inputs, program.rounds_messages, stats)
            except ConvergenceError:
                if not program.rounds_messages:
                    raise
                sheet = solve(batch, links, inputs, False, stats)
            if program.warm_start:
                warm[batch.vertices] = sheet.columns[0][:, len(positions) - 1]
            yield sheet

        return compute

    def solve(
        batch: Batch, links: Links, inputs: dict[str, Any], narrow: bool, stats: Stats
    ) -> Sheet:
        control = Control(program, scene.numbers[slice(*batch.span)], batch.counts())
        steps = Supersteps(lowered, batch, links, narrow, {**inputs, "graph": control.graph})
        control.advance([steps.start()])
        while running := control.running:
            progress.check()
            control.advance(steps.step(running, scene.threads if lone else 1))
        count_work(stats, control.superstep, links)
        return steps.sheet()

    return Task("lanes", width, runner)


def count_work(stats: Stats, supersteps: int, links: Links) -> None:
    stats.supersteps += supersteps
    stats.edges_scanned += supersteps * int(links.offsets[-1])
    stats.messages += supersteps * int(links.offsets[-1])


@inline
def _inbox(
    rules: Rules, tables: Longs, offsets: Longs, others: Ints, masks: Masks, vertex: int
) -> Any:
    inbox = run(rules, "open", tables, vertex, 0, 0, 0)
    for edge in range(np.uint64(offsets[vertex]), np.uint64(offsets[vertex + 1])):
        run(rules, "expect", tables, others[edge + np.uint64(LOOK_AHEAD)], 0, 0, 0)
        inbox = run(rules, "gather", tables, others[edge], edge, masks[edge], inbox)
    return inbox


@kernel
def _start(rules: Rules, tables: Longs, present: Masks) -> int:
    for vertex, lanes in enumerate(present):
        run(rules, "start", tables, vertex, 0, lanes, 0)
    return 0


@kernel
def _superstep(
    rules: Rules,
    tables: Longs,
    present: Masks,
    running: int,
    offsets: Longs,
    others: Ints,
    masks: Masks,
    low: int,
    high: int,
) -> int:
    changed = 0
    for vertex in range(low, high):
        if present[vertex]:
            inbox = _inbox(rules, tables, offsets, others, masks, vertex)
            changed |= run(rules, "apply", tables, vertex, 0, present[vertex] & running, inbox)
    return changed


@kernel
def _post(rules: Rules, tables: Longs, offsets: Longs, others: Ints, masks: Masks) -> None:
    for vertex in range(len(offsets) - 1):
        if offsets[vertex] < offsets[vertex + 1]:
            inbox = _inbox(rules, tables, offsets, others, masks, vertex)
            run(rules, "post", tables, vertex, 0, 0, inbox)


@kernel
def finish(rules: Rules, tables: Longs, present: Masks) -> int:
    for vertex, lanes in enumerate(present):
        run(rules, "finish", tables, vertex, 0, lanes, 0)
    return 0
