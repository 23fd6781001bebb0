"""Sends one query to the workers, group by group, and redoes what a lost worker leaves
unfinished.
"""

import threading
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from typing import Any

import numpy as np

from gstar import progress, threads
from gstar.cluster import costs
from gstar.cluster.inventory import inventory, placement_of
from gstar.cluster.patterns import Measured, Workload, pattern_of
from gstar.cluster.placement import Segment
from gstar.cluster.pool import WorkerLostError, WorkerPool
from gstar.cluster.worker import Order, Reply
from gstar.errors import UnavailableError
from gstar.model.arrays import Longs
from gstar.model.selectors import tag
from gstar.model.source import Selection
from gstar.operations.algorithms import ALGORITHMS
from gstar.operations.outcomes import Stats
from gstar.operations.requests import Request
from gstar.query.execute import Computation, stored_numbers, tally_of
from gstar.storage.transactions import Reading, sealed

_LOCAL_VIEWS = ("select", "where", "subgraph")
"""Views that a worker can apply to its own edges alone."""
_PATIENCE = 3600.0
"""Seconds that a worker may leave pings unanswered, in an algorithm that holds the GIL."""
_PIECE_CELLS = 8 << 20


class Dispatch:
    def __init__(
        self,
        reading: Reading,
        pool: WorkerPool,
        workload: Workload,
        request: Request,
        selection: Selection,
        computation: Computation | None,
    ) -> None:
        self._pool, self._workload, self._request, self._selection, self._computation = (
            pool,
            workload,
            request,
            selection,
            computation,
        )
        self._root, self._group_size = sealed(reading.catalogue), reading.catalogue.group_size
        self._inventory, self._placement = inventory(reading), placement_of(reading)
        self._spans = bool(computation and computation.plan.program) and all(
            view.name in _LOCAL_VIEWS for view in request.views
        )
        self._stats, self._measured = Stats(), Measured()
        self._turns: dict[int, threading.Lock] = {}
        """A worker holds one piece of this query at a time."""
        stored = stored_numbers(selection.source, selection.numbers)[1]
        self._pattern = workload.known(
            pattern_of(request.graph, request.question.name, stored, self._group_size)
        )
        replicas = range(len(pool.settings.layouts))
        estimates = [
            costs.estimate(
                self._pattern,
                self._holders(selection.numbers, r),
                self._inventory.rows,
                workload.costs,
            )
            for r in replicas
        ]
        self._stats.replica = estimates.index(min(estimates))
        self.estimate = min(estimates)

    def _holders(self, numbers: Longs, replica: int) -> dict[Segment, int]:
        """For each segment needed, a live worker that has all of it: that of this replica if
        possible.
        """
        stored = stored_numbers(self._selection.source, numbers)[1]
        groups, live, holders, lost = (
            set(((stored - 1) // self._group_size).tolist()),
            dict(self._pool.live),
            {},
            [],
        )
        for segment, blocks in self._inventory.blocks.items():
            if segment.graph == self._request.graph and segment.group in groups:
                copies = self._placement[segment]
                having = (
                    w
                    for w in (copies[replica], *copies, *live)
                    if w in live and blocks <= live[w].blocks
                )
                if (holder := next(having, None)) is None:
                    lost.append(segment.group)
                else:
                    holders[segment] = holder
        if lost:
            raise UnavailableError(
                f"The snapshots {tag(stored[np.isin((stored - 1) // self._group_size, lost)])} of "
                f"{self._request.graph!r} are out of reach: no live worker has a copy of one of "
                "their segments. Bring a worker back, then run `gstar cluster repair`."
            )
        return holders

    def _pieces(self) -> list[Longs]:
        numbers, computation = self._selection.numbers, self._computation
        if not len(numbers) or (
            computation.plan.chained if computation else self._request.reduction.name == "changes"
        ):
            return [numbers] if len(numbers) else []
        size = self._group_size
        if computation and not computation.reducer.merges:  # its digests are as large as its rows
            vertices = int(self._selection.table["vertices"].to_numpy().max(initial=1))
            size = min(size, max(16, _PIECE_CELLS // vertices // 16 * 16))
        labels = (numbers - 1) // self._group_size * self._group_size + (
            numbers - 1
        ) % self._group_size // size
        return np.split(numbers, np.flatnonzero(np.diff(labels)) + 1)

    def explain(self, stats: Stats) -> None:
        workers = set(self._holders(self._selection.numbers, self._stats.replica or 0).values())
        stats.add(Stats("on workers", replica=self._stats.replica, workers=sorted(workers)))

    def digests(self, stats: Stats) -> Iterator[Any]:
        done, total, watch = (
            0,
            len(self._selection.numbers),
            progress.Watch(parent=progress.current()),
        )

        def work(numbers: Longs) -> Any:
            with watch.active(), self._pool.room:
                return self._piece(numbers)

        # Digests that merge are small, so then all pieces may run ahead.
        small = self._computation and self._computation.reducer.merges
        ahead = 64 if small else min(max(2, 2 * len(self._pool.live)), 32)
        pieces = threads.in_order(work, self._pieces(), ahead, watch.cancel)
        for digests, replies in pieces:
            for one, measured in replies:
                self._stats.add(one)
                self._measured.add(measured)
                progress.count_supersteps(one.supersteps)
            for count, digest in digests:
                done += count
                progress.report("Computing", done, total)
                yield digest
        stats.add(self._stats)
        stats.counts["estimated_ms"] = round(1000 * self.estimate)
        if total:
            self._workload.record(self._pattern, self._stats.supersteps, self._measured)

    def _piece(self, numbers: Longs) -> tuple[list[tuple[int, Any]], list[tuple[Stats, Measured]]]:
        digests: list[tuple[int, Any]] = []
        accounts: list[tuple[Stats, Measured]] = []
        while (done := sum(count for count, _ in digests)) < len(numbers):
            restarts = bool(self._computation and self._computation.plan.chained)
            del digests[: len(digests) * restarts]
            with suppress(WorkerLostError):
                accounts += self._attempt(numbers[0 if restarts else done :], digests)
        return digests, accounts

    def _attempt(
        self, numbers: Longs, digests: list[tuple[int, Any]]
    ) -> list[tuple[Stats, Measured]]:
        holders, rows = self._holders(numbers, self._stats.replica or 0), Counter[int]()
        for segment, worker in holders.items():
            rows[worker] += self._inventory.rows[segment]
        peers = {number: handle.actor for number, handle in list(self._pool.live.items())}
        order = Order(uuid.uuid4().hex, self._root, self._request, numbers, peers)
        team = {rows.most_common(1)[0][0]: rows.total()}
        if self._spans and len(rows) > 1:
            team, order.owners = rows, [holders[segment] for segment in sorted(holders)]
        try:
            with ExitStack() as turns:
                for worker in sorted(team):
                    turns.enter_context(self._turns.setdefault(worker, threading.Lock()))
                replies = self._converse(order, sorted(team), digests)
        finally:
            for worker in team:
                peers[worker].end.remote(order.id)
        batches, accounts = -(-len(numbers) // 16), []
        for worker, reply in replies.items():
            tally_of(self._selection.source).met.update(reply.tally.met)
            reply.stats.workers, spent = [worker], reply.measured
            spent.compute -= spent.load + spent.transmit
            spent.rows, spent.row_batches = team[worker], team[worker] * batches
            spent.exchanges = reply.stats.supersteps * (len(team) > 1)
            spent.crossings = spent.exchanges * team[worker] * (1 - team[worker] / rows.total())
            reply.stats.supersteps *= worker == min(team)
            accounts.append((reply.stats, spent))
        return accounts

    def _converse(
        self, order: Order, team: list[int], digests: list[tuple[int, Any]]
    ) -> dict[int, Reply]:
        progress.check()
        algorithm = ALGORITHMS.get(self._request.question.name)
        patience = _PATIENCE if algorithm and algorithm.holds_gil else None
        self._pool.call("begin", dict.fromkeys(team, (order,)), patience)
        left = len(order.numbers)
        while left:
            replies: dict[int, Reply] = self._pool.call(
                "advance", dict.fromkeys(team, (order.id,)), patience, lambda reply: reply.error
            )
            for error in filter(None, (reply.error for reply in replies.values())):
                if isinstance(error, UnavailableError):
                    self._take_stock()
                raise error
            for shares in zip(*(replies[worker].digests for worker in team), strict=True):
                count, digest = shares[0]
                if len(team) > 1 and self._computation and self._computation.reducer.merges:
                    digest = self._computation.reducer.merged([share for _, share in shares])
                digests.append((count, digest))
                left -= count
        return replies

    def _take_stock(self) -> None:
        """A worker could not get a block. If what the workers hold is not as thought, plan
        again.
        """
        before = {number: set(handle.blocks) for number, handle in list(self._pool.live.items())}
        self._pool.take_stock()
        if before != {number: handle.blocks for number, handle in list(self._pool.live.items())}:
            raise WorkerLostError
