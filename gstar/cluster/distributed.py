"""Supersteps on snapshots whose vertices are spread over a team of workers.

Each worker runs the engine's own kernel on its own vertices. An edge to another worker's vertex is
served in whichever way sends fewer values:

    combined    u1, u2, u3 -> v     the sender merges the three messages, and sends one for v
    mirrored    u -> v1, v2, v3     the receiver is handed the edges, and u sends one value

After each superstep every worker sends every other one payload, with its share of the aggregators
too. All therefore reach the same verdict on when to stop, and the coordinator is not involved.
"""

import copy
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gstar.cluster.patterns import Measured
from gstar.engine.adjacency import arcs, group
from gstar.engine.batch import Batch, width_for
from gstar.engine.chunk import Chunk
from gstar.engine.compiler.lowering import Lowered
from gstar.engine.control import Control, SuperstepOutcome
from gstar.engine.schedule import VertexValues
from gstar.engine.supersteps import Supersteps, degree_tables
from gstar.errors import ConvergenceError
from gstar.model.arrays import Floats, Ints, Longs
from gstar.model.grouping import offsets_of
from gstar.model.matching import stable_order
from gstar.model.versions import Versions
from gstar.operations.outcomes import Stats
from gstar.query import execute
from gstar.storage.graph import StoredGraph
from gstar.storage.transactions import Reading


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


def digests(
    computation: execute.Computation, own: Reading, numbers: Longs, team: Team, stats: Stats
) -> Iterator[tuple[int, Any]]:
    """`own` reads only this worker's edges. Digests that cannot be merged come from one member."""
    graph = _LocalGraph(computation, own, numbers, team, stats)
    whole, leader = Chunk(computation.selection.source, numbers), min(team.owners)
    for start in range(0, len(numbers), graph.width):
        vertex_values = graph.solve(range(len(numbers))[start : start + graph.width])
        if computation.reducer.merges:
            yield len(vertex_values.positions), computation.reducer.digest(whole, vertex_values)
            continue
        shares = team.exchange(lambda worker: vertex_values if worker == leader else None)  # noqa: B023
        yield (
            len(vertex_values.positions),
            computation.reducer.digest(whole, _joined([vertex_values, *shares.values()]))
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


class _LocalGraph:
    def __init__(
        self,
        computation: execute.Computation,
        own: Reading,
        numbers: Longs,
        team: Team,
        stats: Stats,
    ) -> None:
        assert computation.plan.program
        self._team, self._stats, self._program = team, stats, computation.plan.program
        self._chunk = chunk = Chunk(execute.selection_of(own, computation.request).source, numbers)
        started = time.perf_counter()
        computation.plan.check(chunk)
        edges = chunk.edges(self._program.weight)
        execute.tally_of(computation.selection.source).met |= execute.tally_of(chunk.source).met
        self._owner = np.array(team.owners, np.int16)[
            StoredGraph(own, computation.request.graph).parts()
        ]
        self._mine = self._owner == team.me
        self._vertices, self.width = (
            chunk.vertices[self._mine[chunk.vertices.src]],
            width_for(len(numbers), chunk.size),
        )
        weighted = (
            any(team.exchange(lambda _: edges.weight is not None).values())
            or edges.weight is not None
        )
        self._lowered = Lowered(self._program, chunk.ids, weighted, distributed=True)
        edges = replace(edges, weight=edges.weights) if weighted else edges
        if (
            not chunk.directed
            or self._program.direction != "out"
            or self._lowered.rules(self.width, False).uses("in_degree")
        ):
            edges = Versions.concat([edges, *self._hand_over(edges).values()])
        self._forward, self._loops = arcs(edges, chunk.directed), edges[edges.src == edges.dst]
        ways = arcs(edges, chunk.directed, self._program.direction, self._program.self_loops)
        self._divide(ways[self._mine[ways.src]])
        self._warm = np.full(chunk.size, np.nan)
        loading = time.perf_counter() - started - team.measured.transmit
        stats.add(Stats("supersteps across workers", loading_seconds=loading))

    def _hand_over(self, rows: Versions) -> dict[int, Versions]:
        """Each row goes to the owner of its `dst`."""
        homes = self._owner[rows.dst]
        received = self._team.exchange(lambda worker: rows[homes == worker])
        self._count(
            0, int(np.count_nonzero(homes != self._team.me)) * (16 if rows.weight is None else 24)
        )
        return {worker: _writable(given) for worker, given in received.items()}

    def _divide(self, ways: Versions) -> None:
        size, stays, others = self._chunk.size, self._mine[ways.dst], self._team.others
        fans_out, fans_in = (np.diff(offsets_of(end, size)) for end in ways.pairs)
        leaving = np.flatnonzero(~stays)
        mirrored = fans_out[ways.src[leaving]] // (len(others) + 1) > fans_in[ways.dst[leaving]]
        handed, combined = ways[leaving[mirrored]], ways[leaving[~mirrored]]
        local = Versions.concat([ways[stays], *self._hand_over(handed).values()])
        self._local, self._outgoing = (group(r.dst, r.src, r, size) for r in (local, combined))

        def named(rows: Versions, end: Ints, worker: int) -> Ints:
            chosen = end[self._owner[rows.dst] == worker] if len(others) > 1 else end
            return np.flatnonzero(np.diff(offsets_of(chosen, size))).astype(np.int32)

        self._sends = {
            w: (named(handed, handed.src, w), named(combined, combined.dst, w)) for w in others
        }
        self._receives = self._team.exchange(self._sends.__getitem__)
        lists = (
            codes for pair in (*self._sends.values(), *self._receives.values()) for codes in pair
        )
        self._batch = Batch(self.width, self._vertices, size, np.concatenate(list(lists)))

    def _count(self, messages: int, size: int) -> None:
        self._stats.add(Stats(counts={"messages_sent": messages, "bytes_sent": size}))

    def solve(self, positions: range) -> VertexValues:
        try:
            return self._solve(positions, self._program.rounds_messages)
        except ConvergenceError:
            if not self._program.rounds_messages:
                raise
            return self._solve(positions, False)

    def _swap(
        self, steps: Supersteps, inbox: Floats, outcome: SuperstepOutcome
    ) -> list[SuperstepOutcome]:
        """Exchange mirrored values and combined messages. Returns every worker's outcome."""
        team, outbox, row = self._team, steps.outbox(), self._batch.local
        started, waited = time.perf_counter(), team.measured.transmit

        def payload(worker: int) -> tuple[SuperstepOutcome, Floats, Floats]:
            senders, targets = self._sends[worker]
            values, messages = outbox.take(row[senders], 0), inbox.take(row[targets], 0)
            self._count(len(values) + len(messages), values.nbytes + messages.nbytes)
            return outcome, values, messages

        outcomes = {team.me: outcome}
        for worker, (its_outcome, values, messages) in team.exchange(payload).items():
            senders, targets = (row[codes] for codes in self._receives[worker])
            outcomes[worker], outbox[senders] = its_outcome, values
            inbox[targets] = self._lowered.merge(inbox.take(targets, 0), messages)
        team.measured.transmit = waited + time.perf_counter() - started
        return [outcomes[worker] for worker in sorted(outcomes)]

    def _solve(self, positions: range, narrow: bool) -> VertexValues:
        chunk, lowered, batch = self._chunk, self._lowered, self._batch
        batch.move_to(positions)
        links, outgoing = batch.links(self._local), batch.links(self._outgoing, "outgoing")
        counts = chunk.vertices.counts(positions.stop)[positions.start :]
        counts = np.pad(counts, (0, self.width - len(counts)))
        control, inbox = (
            Control(self._program, chunk.numbers[positions], counts),
            batch.table("inbox"),
        )
        inputs = degree_tables(lowered.rules(self.width, narrow), batch, self._forward, self._loops)
        inputs |= {"warm": self._warm[batch.vertices], "graph": control.graph, "inbox": inbox}
        steps = Supersteps(lowered, batch, links, narrow, inputs, self._stats)
        outcome = steps.start()
        while True:
            inbox.fill(lowered.neutral)
            steps.post(outgoing, control.running)
            control.advance(self._swap(steps, inbox, outcome), steps.done)
            if not control.running:
                break
            (outcome,) = steps.step(control.running)
        vertex_values, kept = steps.vertex_values(), np.flatnonzero(batch.present)
        if self._program.warm_start:
            self._warm[batch.vertices] = vertex_values.columns[0][:, len(positions) - 1]
        return VertexValues(
            positions, batch.vertices[kept], [column[kept] for column in vertex_values.columns]
        )
