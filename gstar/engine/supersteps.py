"""The base case: supersteps on a batch, in which each vertex pulls from its senders' outboxes.

The compiled rules work on these tables, each with a value for every lane:

    state            a vertex's value
    outbox, next     the sender's part of its messages, for this superstep and for the next. They
                     change places after each, and are one table if the program is `in_place`.
    totals           the aggregators, as this superstep adds to them
    graph            what `Control` tells of each snapshot, such as the totals of the last superstep
    shared           what depends on `graph` alone, computed once a superstep
    inbox            on a worker, the combined messages that other workers have sent
    result0, ...     the columns of the answer

`running` has a bit for each lane that goes on. A lane freezes when its snapshot is done, so an
answer does not depend on the other lanes. With the vertices spread over workers, `post` and an
exchange of rows come before each superstep.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gstar import progress, threads
from gstar.compiled import inline, kernel
from gstar.engine.adjacency import Adjacency, arcs_of
from gstar.engine.batch import LOOK_AHEAD, Batch, Links, masks_by, width_for
from gstar.engine.chunk import Chunk
from gstar.engine.compiler.codegen import Rules, lanes_table, run
from gstar.engine.compiler.lowering import SHARED, Lowered
from gstar.engine.compiler.tracing import COMBINES
from gstar.engine.control import Control, SuperstepOutcome
from gstar.engine.schedule import Runner, Task, VertexValues
from gstar.errors import ConvergenceError
from gstar.model.arrays import Floats, Ints, Longs, Masks
from gstar.model.versions import Versions
from gstar.operations.outcomes import Stats

LEAST_SHARED_EDGES = 400_000
"""From this size, threads share the vertices of a lone batch."""


class Supersteps:
    """The tables of one batch. `inputs` are those that the caller fills."""

    def __init__(
        self,
        lowered: Lowered,
        batch: Batch,
        links: Links,
        narrow: bool,
        inputs: dict[str, Any],
        stats: Stats,
    ) -> None:
        self._stats = stats
        self._live_edges: dict[tuple[int, int], int] = {}
        self._lowered = lowered
        self.batch = batch
        self._links = links
        self._rules = lowered.rules(batch.width, narrow)
        shape = len(lowered.outbox), np.float32 if narrow else np.float64
        self._tables = {
            **own_tables(lowered, batch, np.float64),
            "outbox": batch.table("outbox", *shape),
            "next": batch.table("outbox" if lowered.program.in_place else "next", *shape),
            "shared": lanes_table(SHARED, batch.width),
            "weights": links.weights,
            "inbox": batch.table("inbox") if lowered.distributed else np.empty(0),
            **inputs,
        }
        neutral = [COMBINES[how].neutral for how in lowered.program.aggregators.values()]
        self._neutral_totals = np.repeat(neutral, batch.width).reshape(-1, batch.width)
        self._bound: dict[tuple[int, int], tuple[Longs, Floats]] = {}
        """By share and turn: the tables' addresses, and that share's own `totals`."""
        self._turn = 0
        """While it is 1, `outbox` and `next` have changed places."""

    def _call(self, step: Callable[..., Any], share: int, *arguments: Any) -> tuple[Any, Floats]:
        if (share, self._turn) not in self._bound:
            tables = {**self._tables, "totals": self._neutral_totals.copy()}
            if self._turn:
                tables["outbox"], tables["next"] = tables["next"], tables["outbox"]
            self._bound[share, self._turn] = self._rules.bind(tables), tables["totals"]
        addresses, totals = self._bound[share, self._turn]
        totals[:] = self._neutral_totals
        return step(self._rules, addresses, self.batch.present, *arguments), totals

    def start(self) -> SuperstepOutcome:
        outcome = self._call(_start, 0)
        self._turn ^= 1
        return outcome

    def done(self) -> int:
        return _done(self._rules, self._bound[0, 0][0])

    def step(self, running: int, shares: int = 1) -> list[SuperstepOutcome]:
        """With `shares`, that many threads each take a range of the vertices."""
        edges = self._links[:3]
        if shares == 1:
            done = [self._call(_superstep, 0, running, *edges, 0, len(self.batch))]
        else:
            middles = edges[0].searchsorted(np.arange(1, shares) * edges[0][-1] // shares)
            cuts = [0, *middles.tolist(), len(self.batch)]

            def work(at: int) -> tuple[Any, Floats]:
                return self._call(_superstep, at, running, *edges, cuts[at], cuts[at + 1])

            done = list(threads.in_order(work, range(shares), shares))
        self._turn ^= 1
        self._stats.supersteps += 1
        self._count(self._links, running, sum(sent for (_, sent), _ in done))
        return [(changed, totals) for (changed, _), totals in done]

    def _count(self, links: Links, running: int, sent: int) -> None:
        """One pass over the links. If every edge sends, the count changes only when a lane ends."""
        masks = links.masks[: links.offsets[-1]]
        if self._lowered.always_sends:
            if (key := (id(links), running)) not in self._live_edges:
                self._live_edges[key] = int(np.count_nonzero(masks & np.uint16(running)))
            sent = self._live_edges[key]
        self._stats.edges_scanned += len(masks)
        self._stats.messages += sent

    def outbox(self) -> NDArray[Any]:
        """What the next superstep reads, with a row for each vertex."""
        table = self._tables["next" if self._turn else "outbox"]
        return table.reshape(len(self.batch), len(self._lowered.outbox) * self.batch.width)  # type: ignore[no-any-return]

    def post(self, links: Links, running: int) -> Floats:
        """The `inbox` table, filled afresh with the combined messages along other edges."""
        inbox: Floats = self._tables["inbox"]
        inbox.fill(self._lowered.neutral)
        tables = {
            **self._tables,
            "outbox": self.outbox(),
            "weights": links.weights,
            "totals": self._neutral_totals,
        }
        sent = _post(self._rules, self._rules.bind(tables), running, *links[:3])
        self._count(links, running, sent)
        return inbox

    def vertex_values(self) -> VertexValues:
        self._call(finish, 0)
        columns = [self._tables[f"result{at}"] for at in range(len(self._lowered.columns))]
        return VertexValues(self.batch.positions, self.batch.vertices, columns)


def own_tables(lowered: Lowered, batch: Batch, kind: Any) -> dict[str, Any]:
    """The state, the results and the given values. A lone result may overwrite the state."""
    names = [f"result{at}" for at in range(len(lowered.columns))]
    alike = lowered.fields == len(names) == 1
    return {
        "state": batch.table("state", lowered.fields, kind),
        **{name: batch.table("state" if alike else name) for name in names},
        **{name: values[batch.vertices] for name, values in lowered.vertex.given.items()},
    }


class DegreeEdges(NamedTuple):
    """What degrees are counted from, whichever way a program sends."""

    arcs: Versions
    loops: Versions

    @classmethod
    def of(cls, edges: Versions, directed: bool) -> "DegreeEdges":
        return cls(arcs_of(edges, directed), edges[edges.src == edges.dst])

    def tables(self, rules: Rules, batch: Batch) -> dict[str, Any]:
        """Those that the rules read."""
        arcs, loops = self
        makers: dict[str, Callable[[], NDArray[Any]]] = {
            "out_degree": lambda: batch.tally("out", arcs, arcs.src),
            "in_degree": lambda: batch.tally("in", arcs, arcs.dst),
            "out_weight": lambda: batch.tally("out", arcs, arcs.src, weighted=True),
            "loop_weight": lambda: batch.tally("loop", loops, loops.src, weighted=True),
            "loops": lambda: masks_by(loops, batch.span, len(batch.local))[batch.vertices],
        }
        return {name: make() for name, make in makers.items() if rules.uses(name)}


Exchange = Callable[[Supersteps, int, list[SuperstepOutcome]], list[SuperstepOutcome]]
"""Given the running lanes and a superstep's outcomes here, returns those of all workers."""


def solve(
    lowered: Lowered,
    batch: Batch,
    links: Links,
    inputs: dict[str, Any],
    numbers: Longs,
    counts: Longs,
    stats: Stats,
    shares: int,
    exchange: Exchange | None = None,
) -> VertexValues:
    """Run one batch to its end. `numbers` and `counts` give each lane's snapshot and vertices."""
    program = lowered.program

    def attempt(narrow: bool) -> VertexValues:
        control = Control(program, numbers, counts)
        steps = Supersteps(lowered, batch, links, narrow, inputs | {"graph": control.graph}, stats)
        outcomes = [steps.start()]
        while True:
            if exchange:
                outcomes = exchange(steps, control.running, outcomes)
            control.advance(outcomes, steps.done)
            if not control.running:
                return steps.vertex_values()
            progress.check()
            outcomes = steps.step(control.running, shares)

    try:
        return attempt(narrow=program.rounds_messages)
    except ConvergenceError:
        if not program.rounds_messages:
            raise
        return attempt(narrow=False)  # rounding may be what kept it from settling


class Driver:
    """Runs one batch after another to its end, on one thread or as one worker of a team.

    `senders` holds the arcs by target. With `shares`, that many threads divide each superstep.
    """

    def __init__(
        self,
        lowered: Lowered,
        chunk: Chunk,
        senders: Adjacency,
        degree_edges: DegreeEdges,
        shares: int = 1,
    ) -> None:
        self._lowered = lowered
        self._numbers = chunk.numbers
        self._senders = senders
        self._degree_edges = degree_edges
        self._shares = shares
        self._warm = np.full(chunk.size, np.nan)
        """By code, the latest result, or NaN."""

    def solve(
        self, batch: Batch, counts: Longs, stats: Stats, exchange: Exchange | None = None
    ) -> VertexValues:
        """`counts` is the number of vertices in each lane, on all workers together."""
        program = self._lowered.program
        links = batch.links(self._senders)
        rules = self._lowered.rules(batch.width, program.rounds_messages)
        inputs = self._degree_edges.tables(rules, batch) | {"warm": self._warm[batch.vertices]}
        numbers = self._numbers[slice(*batch.span)]
        vertex_values = solve(
            self._lowered, batch, links, inputs, numbers, counts, stats, self._shares, exchange
        )
        if program.warm_start:
            self._warm[batch.vertices] = vertex_values.columns[0][:, len(batch.positions) - 1]
        return vertex_values


def task(lowered: Lowered, chunk: Chunk) -> Task:
    program, width = lowered.program, width_for(len(chunk), chunk.size)
    senders = chunk.adjacency(program.weight, program.direction, program.self_loops, by_dst=True)
    edges = chunk.edges(program.weight)
    loops = chunk.kept(("loops", program.weight), lambda: edges[edges.src == edges.dst])
    degree_edges = DegreeEdges(chunk.arcs(program.weight), loops)
    lone = len(chunk) <= width and len(senders.others) >= LEAST_SHARED_EDGES
    lowered.rules(width, lowered.program.rounds_messages)  # traced once, before threads start

    def runner() -> Runner:
        driver = Driver(lowered, chunk, senders, degree_edges, chunk.threads if lone else 1)
        batch = Batch(width, chunk.vertices, chunk.size)

        def compute(positions: range, stats: Stats) -> Iterator[VertexValues]:
            batch.move_to(positions)
            yield driver.solve(batch, batch.counts(), stats)

        return compute

    return Task("lanes", width, runner)


@inline
def _inbox(
    rules: Rules,
    tables: Longs,
    offsets: Longs,
    others: Ints,
    masks: Masks,
    vertex: int,
    running: int,
) -> tuple[Any, int]:
    """The combined messages, and how many edges brought one in a running lane."""
    inbox = run(rules, "open", tables, vertex, 0, 0, 0)
    sent = 0
    for edge in range(np.uint64(offsets[vertex]), np.uint64(offsets[vertex + 1])):
        run(rules, "expect", tables, others[edge + np.uint64(LOOK_AHEAD)], 0, 0, 0)
        inbox = run(rules, "gather", tables, others[edge], edge, masks[edge], inbox)
        sent += run(rules, "sends", tables, others[edge], edge, masks[edge] & running, 0) != 0
    return inbox, sent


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
) -> tuple[int, int]:
    changed = messages = 0
    run(rules, "prepare", tables, 0, 0, 0, 0)
    for vertex in range(low, high):
        if present[vertex]:
            inbox, sent = _inbox(rules, tables, offsets, others, masks, vertex, running)
            messages += sent
            changed |= run(rules, "apply", tables, vertex, 0, present[vertex] & running, inbox)
    return changed, messages


@kernel
def _done(rules: Rules, tables: Longs) -> int:
    return run(rules, "done", tables, 0, 0, 0, 0)  # type: ignore[no-any-return]


@kernel
def _post(
    rules: Rules, tables: Longs, running: int, offsets: Longs, others: Ints, masks: Masks
) -> int:
    messages = 0
    for vertex in range(len(offsets) - 1):
        if offsets[vertex] < offsets[vertex + 1]:
            inbox, sent = _inbox(rules, tables, offsets, others, masks, vertex, running)
            messages += sent
            run(rules, "post", tables, vertex, 0, 0, inbox)
    return messages


@kernel
def finish(rules: Rules, tables: Longs, present: Masks) -> int:
    for vertex, lanes in enumerate(present):
        run(rules, "finish", tables, vertex, 0, lanes, 0)
    return 0
