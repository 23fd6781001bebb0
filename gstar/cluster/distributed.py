"""Supersteps on snapshots whose vertices are spread over a team of workers.

Each worker runs the engine's own kernel on its own vertices. An edge to another worker's vertex is
served in whichever way sends fewer values:

    combined    u1, u2, u3 -> v     the sender merges the three messages, and sends one for v
    mirrored    u -> v1, v2, v3     the receiver is handed the edges, and u sends one value

After each superstep every worker sends every other one payload, with its share of the aggregators
too. All therefore reach the same verdict on when to stop, and the coordinator is not involved.
"""

import copy
import functools
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from gstar.cluster.patterns import Measured
from gstar.engine.adjacency import Adjacency, arcs_of, group
from gstar.engine.batch import Batch, Links, width_for
from gstar.engine.chunk import Chunk
from gstar.engine.compiler.lowering import Lowered
from gstar.engine.control import SuperstepOutcome
from gstar.engine.schedule import VertexValues
from gstar.engine.supersteps import DegreeEdges, Driver, Supersteps
from gstar.model.arrays import Floats, Ints, Longs
from gstar.model.folding import united
from gstar.model.grouping import offsets_of
from gstar.model.matching import stable_order
from gstar.model.source import Source
from gstar.model.versions import Versions
from gstar.operations.outcomes import Stats
from gstar.query import execute
from gstar.query.views.recutting import cut_under, graph_under


@dataclass
class Team:
    me: int
    owners: list[int]
    """The worker of each part."""
    send: Callable[[Mapping[int, Any]], dict[int, Any]]
    measured: Measured

    def __post_init__(self) -> None:
        self.others = sorted(set(self.owners) - {self.me})

    def exchange(self, payload: Callable[[int], Any]) -> dict[int, Any]:
        started = time.perf_counter()
        received = self.send({worker: payload(worker) for worker in self.others})
        self.measured.transmit += time.perf_counter() - started
        return dict(sorted(received.items()))


def partials(
    computation: execute.AlgorithmComputation,
    own: Source,
    numbers: Longs,
    team: Team,
    stats: Stats,
) -> Iterator[tuple[int, Any]]:
    """`own` reads only this worker's edges. Partials that cannot be merged come from one member."""
    graph = _LocalGraph(computation, own, numbers, team, stats)
    whole = Chunk(computation.selection.source, numbers)
    leader = min(team.owners)
    for start in range(0, len(numbers), graph.width):
        vertex_values = graph.solve(range(len(numbers))[start : start + graph.width])
        if computation.reducer.merges:
            yield len(vertex_values.positions), computation.reducer.partial_of(whole, vertex_values)
            continue
        shares = team.exchange(lambda worker: vertex_values if worker == leader else None)  # noqa: B023
        yield (
            len(vertex_values.positions),
            computation.reducer.partial_of(whole, _joined([vertex_values, *shares.values()]))
            if team.me == leader
            else None,
        )


def _joined(shares: list[VertexValues]) -> VertexValues:
    codes = np.concatenate([share.vertices for share in shares])
    order = stable_order(codes)
    columns = [
        np.concatenate(pieces)[order] for pieces in zip(*(s.columns for s in shares), strict=True)
    ]
    return VertexValues(shares[0].positions, codes[order], columns)


def _writable(rows: Versions) -> Versions:
    """What Ray delivers is read-only, and would compile the kernels a second time."""
    return copy.deepcopy(rows)


class _Border(NamedTuple):
    """The vertices, by code, for which one worker sends another a row after each superstep."""

    mirrored: Ints
    """The sender's own vertices, whose outboxes go."""
    combined: Ints
    """The receiver's vertices, whose combined messages go."""


class _LocalGraph:
    """One worker's part of the snapshots."""

    def __init__(
        self,
        computation: execute.AlgorithmComputation,
        own: Source,
        numbers: Longs,
        team: Team,
        stats: Stats,
    ) -> None:
        program = computation.plan.program
        assert program
        self._team = team
        self._stats = stats
        self._chunk = chunk = Chunk(own, numbers)
        started = time.perf_counter()
        if cut_under(own).reads_events:  # then each worker knows only the ends of its own edges
            theirs = team.exchange(lambda _: chunk.vertices).values()
            chunk.vertices = united(Versions.concat([chunk.vertices, *theirs]))
        computation.plan.check(chunk)
        edges = chunk.edges(program.weight)
        execute.tally_of(computation.selection.source).met |= execute.tally_of(chunk.source).met
        parts = graph_under(own).parts()
        self._owner = np.array(team.owners, np.int16)[parts]
        """By code, the worker that has the vertex."""
        self._mine = self._owner == team.me
        self.width = width_for(len(numbers), chunk.size)

        weighted_here = edges.weight is not None
        weighted = any(team.exchange(lambda _: weighted_here).values()) or weighted_here
        self._lowered = Lowered(program, chunk.ids, weighted, distributed=True)
        edges = replace(edges, weight=edges.weights) if weighted else edges
        if (
            not chunk.directed
            or program.direction != "out"
            or self._lowered.rules(self.width, False).uses("in_degree")
        ):
            edges = Versions.concat([edges, *self._hand_over(edges).values()])
        arcs = arcs_of(edges, chunk.directed, program.direction, program.self_loops)
        senders = self._divide(arcs[self._mine[arcs.src]])
        self._driver = Driver(self._lowered, chunk, senders, DegreeEdges.of(edges, chunk.directed))

        borders = *self._sends.values(), *self._receives.values()
        bordering = np.concatenate([codes for border in borders for codes in border])
        vertices = chunk.vertices[self._mine[chunk.vertices.src]]
        self._batch = Batch(self.width, vertices, chunk.size, bordering)
        loading = time.perf_counter() - started - team.measured.transmit
        stats.add(Stats("supersteps across workers", loading_seconds=loading))

    def _hand_over(self, rows: Versions) -> dict[int, Versions]:
        """Each row goes to the owner of its `dst`."""
        homes = self._owner[rows.dst]
        received = self._team.exchange(lambda worker: rows[homes == worker])
        row_bytes = 16 if rows.weight is None else 24
        self._count(0, int(np.count_nonzero(homes != self._team.me)) * row_bytes)
        return {worker: _writable(given) for worker, given in received.items()}

    def _divide(self, arcs: Versions) -> Adjacency:
        """Agree how each arc that leaves is served. Returns those that this worker pulls along."""
        size = self._chunk.size
        others = self._team.others
        stays = self._mine[arcs.dst]
        fans_out, fans_in = (np.diff(offsets_of(end, size)) for end in arcs.pairs)
        leaving = np.flatnonzero(~stays)
        mirrors = fans_out[arcs.src[leaving]] // (len(others) + 1) > fans_in[arcs.dst[leaving]]
        mirrored = arcs[leaving[mirrors]]
        combined = arcs[leaving[~mirrors]]
        local = Versions.concat([arcs[stays], *self._hand_over(mirrored).values()])
        self._outgoing = group(combined.dst, combined.src, combined, size)

        def named(rows: Versions, end: Ints, worker: int) -> Ints:
            chosen = end[self._owner[rows.dst] == worker] if len(others) > 1 else end
            return np.flatnonzero(np.diff(offsets_of(chosen, size))).astype(np.int32)

        self._sends = {
            w: _Border(named(mirrored, mirrored.src, w), named(combined, combined.dst, w))
            for w in others
        }
        self._receives: dict[int, _Border] = self._team.exchange(self._sends.__getitem__)
        return group(local.dst, local.src, local, size)

    def _count(self, messages: int, size: int) -> None:
        self._stats.add(Stats(counts={"messages_sent": messages, "bytes_sent": size}))

    def solve(self, positions: range) -> VertexValues:
        """The values of this worker's own vertices."""
        batch = self._batch
        batch.move_to(positions)
        counts = self._chunk.vertices.counts(positions.stop)[positions.start :]
        counts = np.pad(counts, (0, self.width - len(counts)))
        exchange = functools.partial(self._exchange, batch.links(self._outgoing, "outgoing"))
        columns = self._driver.solve(batch, counts, self._stats, exchange).columns
        own = np.flatnonzero(batch.present)
        return VertexValues(positions, batch.vertices[own], [column[own] for column in columns])

    def _exchange(
        self, outgoing: Links, steps: Supersteps, running: int, here: list[SuperstepOutcome]
    ) -> list[SuperstepOutcome]:
        """Exchange mirrored values and combined messages. Returns every worker's outcome."""
        team = self._team
        row = self._batch.local
        (outcome,) = here
        inbox = steps.post(outgoing, running)
        outbox = steps.outbox()
        started = time.perf_counter()
        waited = team.measured.transmit

        def payload(worker: int) -> tuple[SuperstepOutcome, Floats, Floats]:
            values = outbox.take(row[self._sends[worker].mirrored], 0)
            messages = inbox.take(row[self._sends[worker].combined], 0)
            self._count(len(values) + len(messages), values.nbytes + messages.nbytes)
            return outcome, values, messages

        outcomes = {team.me: outcome}
        for worker, (its_outcome, values, messages) in team.exchange(payload).items():
            outcomes[worker] = its_outcome
            outbox[row[self._receives[worker].mirrored]] = values
            targets = row[self._receives[worker].combined]
            inbox[targets] = self._lowered.merge(inbox.take(targets, 0), messages)
        team.measured.transmit = waited + time.perf_counter() - started
        return [outcomes[worker] for worker in sorted(outcomes)]
