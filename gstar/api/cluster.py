"""The workers of a store that was opened with some."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from gstar.backends.protocol import Backend


class Cluster:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def _ask(self, action: str, **arguments: Any) -> pl.DataFrame:
        return self._backend.cluster(action, arguments)

    def workers(self) -> pl.DataFrame:
        """worker, node, pid, state, segments and bytes."""
        return self._ask("workers")

    def placement(self) -> pl.DataFrame:
        """The worker that holds each replica of each segment."""
        return self._ask("placement")

    def patterns(self, given: Sequence[Mapping[str, Any]] | None = None) -> pl.DataFrame:
        """The representative queries, with their probabilities and estimated seconds.

        They come from the queries that ran, unless `given`: each has a graph, snapshots and
        probability, and perhaps supersteps. An empty list goes back to the recorded ones.
        """
        return self._ask("patterns", given=given)

    def rebalance(self, dry_run: bool = False) -> pl.DataFrame:
        """Move segments while that lowers the expected query time. Returns each move and its
        benefit.
        """
        return self._ask("rebalance", dry_run=dry_run)

    def repair(self) -> pl.DataFrame:
        """Restart lost workers and rebuild lost or damaged copies. Returns the workers."""
        return self._ask("repair")

    def add_worker(self) -> pl.DataFrame:
        return self._ask("add_worker")

    def drain(self, worker: int) -> pl.DataFrame:
        """Move a worker's segments to the others, and retire it."""
        return self._ask("drain", worker=worker)
