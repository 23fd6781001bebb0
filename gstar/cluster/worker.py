"""A worker: its own LMDB, with the blocks of its segments and a copy of all metadata."""

import os
import shutil
import threading
import time
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import platformdirs

from gstar import progress
from gstar.cluster import distributed, runtime
from gstar.cluster.patterns import Measured
from gstar.errors import DamageError, GStarError, StoreError, UnavailableError
from gstar.model.arrays import Longs
from gstar.operations.outcomes import Stats
from gstar.operations.requests import Request
from gstar.query import execute
from gstar.storage.cache import Cache
from gstar.storage.environment import DATA, Environment
from gstar.storage.folder import new_data, set_aside
from gstar.storage.records import Block, is_block
from gstar.storage.tally import Tally
from gstar.storage.transactions import ROOT, Reading, is_whole

_SECONDS_A_CALL = 0.25


@dataclass
class Order:
    """Some snapshots of a request, for one worker or for a team."""

    id: str
    root: bytes
    """The state of the store to answer from."""
    request: Request
    findings: Mapping[Hashable, Any]
    """Without these, each worker would read all events to find a cut's periods."""
    numbers: Longs
    peers: Mapping[int, Any]
    cache_bytes: int
    owners: list[int] | None = None
    """For a team, the worker of each part."""


@dataclass
class Reply:
    partials: list[tuple[int, Any]]
    """Each with the number of snapshots that it covers."""
    stats: Stats
    measured: Measured
    tally: Tally
    error: GStarError | None = None


@dataclass
class _OpenOrder:
    alone: bool
    watch: progress.Watch = field(default_factory=progress.Watch)
    stats: Stats = field(default_factory=Stats)
    measured: Measured = field(default_factory=Measured)
    tally: Tally = field(default_factory=lambda: Tally(1))
    partials: Any = None
    mail: dict[int, dict[int, Any]] = field(default_factory=lambda: defaultdict(dict))
    arrived: threading.Condition = field(default_factory=threading.Condition)


def folder_of(given: str) -> Path:
    """A relative name lies under GSTAR_WORKER_DIR, or the user's data folder."""
    return Path(os.environ.get("GSTAR_WORKER_DIR") or platformdirs.user_data_dir("gstar"), given)


class Worker:
    def __init__(self, number: int, folder: str, threads: int) -> None:
        self._number = number
        self._folder = folder_of(folder)
        self._threads = threads
        self._folder.mkdir(parents=True, exist_ok=True)
        try:
            self._environment = Environment(self._folder)
        except DamageError:  # its copies are rebuilt from the others
            set_aside(self._folder, "damaged")
            self._environment = Environment(self._folder)
        self._cache = Cache()
        self._turn = threading.Lock()
        self._open_orders: dict[str, _OpenOrder] = {}

    def describe(self) -> tuple[int, int]:
        """Its process id and free bytes. This fails if its disk is gone."""
        (self._folder / DATA).stat()
        return os.getpid(), shutil.disk_usage(self._folder).free

    def keys(self, verify: bool = False) -> list[bytes]:
        """With `verify`, damaged blocks are deleted first."""
        with self._environment.reading() as state:
            damaged = (
                [key for key, value in state.cursor() if is_block(key) and not is_whole(key, value)]
                if verify
                else []
            )
        if damaged:
            self.write(dict.fromkeys(damaged))
        with self._environment.reading() as state:
            return list(state.cursor().iternext(values=False))

    def read(self, keys: list[bytes]) -> dict[bytes, bytes]:
        """Those that it has, and has whole."""
        with self._environment.reading() as state:
            found = {key: state.get(key) for key in keys}
        return {
            k: v for k, v in found.items() if v is not None and (not is_block(k) or is_whole(k, v))
        }

    def write(self, changes: Mapping[bytes, bytes | None]) -> None:
        """Durably and all at once, having checked each block. None deletes."""
        with self._environment.writing() as state:
            for key, value in changes.items():
                if value is not None and is_block(key) and not is_whole(key, value):
                    raise StoreError("A block was damaged on its way to a worker.")
                state.delete(key) if value is None else state.put(key, value)

    def disk_bytes(self) -> int:
        return sum(file.stat().st_size for file in self._folder.glob("*.mdb"))

    def compact(self, kept: set[bytes]) -> None:
        """Leave nothing on its disk but these keys. No query may be using it."""
        self.write(dict.fromkeys(set(self.keys()) - kept))
        with self._turn:
            with new_data(self._folder) as new:
                self._environment.copy_to(new)
            self._environment.close()
            self._environment = Environment(self._folder)
        for file in self._folder.glob("damaged-*.mdb"):
            file.unlink()

    def erase(self) -> None:
        self._environment.close()
        shutil.rmtree(self._folder)

    def begin(self, order: Order) -> None:
        """All members of a team begin before any advances, so that no mail comes too early."""
        open_order = self._open_orders[order.id] = _OpenOrder(order.owners is None)
        open_order.partials = self._partials(order, open_order)

    def advance(self, id: str) -> Reply:
        """The next partials: a batch's in a team, else about a quarter of a second's."""
        open_order = self._open_orders[id]
        partials = []
        error = None
        with open_order.watch.active(), self._turn if open_order.alone else nullcontext():
            started = time.perf_counter()
            try:
                for partial in open_order.partials:
                    partials.append(partial)
                    if not open_order.alone or time.perf_counter() - started > _SECONDS_A_CALL:
                        break
            except GStarError as failure:
                error = failure
            open_order.measured.compute += time.perf_counter() - started
        return Reply(partials, open_order.stats, open_order.measured, open_order.tally, error)

    def end(self, id: str) -> None:
        if open_order := self._open_orders.pop(id, None):
            open_order.watch.cancel()

    def deliver(self, id: str, turn: int, sender: int, payload: Any) -> None:
        if open_order := self._open_orders.get(id):
            with open_order.arrived:
                open_order.mail[turn][sender] = payload
                open_order.arrived.notify_all()

    def _partials(self, order: Order, open_order: _OpenOrder) -> Iterator[tuple[int, Any]]:
        shelf: Any = _Shelf(self, order)
        self._cache.limit_to(order.cache_bytes)
        reading = Reading(shelf, self._cache, f"of worker {self._number}", self._threads)
        selection = execute.selection_of(reading, order.request, order.findings)
        open_order.tally = execute.tally_of(selection.source)
        computation = execute.computation_of(selection, order.request)
        if order.owners is None:
            partials = computation.partials(order.numbers, self._threads, open_order.stats)
        else:
            assert isinstance(computation, execute.AlgorithmComputation)
            parts = {part for part, worker in enumerate(order.owners) if worker == self._number}
            own = execute.selection_of(reading, order.request, order.findings, parts).source
            exchange = _Exchange(self._number, order, open_order)
            team = distributed.Team(self._number, order.owners, exchange, open_order.measured)
            partials = distributed.partials(computation, own, order.numbers, team, open_order.stats)
        for partial in partials:
            open_order.measured.load = open_order.stats.loading_seconds
            yield partial


class _Shelf:
    """What the worker lacks, or has only damaged, comes straight from a peer."""

    def __init__(self, worker: Worker, order: Order) -> None:
        self._worker = worker
        self._order = order
        self._peers = [peer for number, peer in order.peers.items() if number != worker._number]

    def get(self, key: Block) -> bytes:
        if key == ROOT:
            return self._order.root
        content = self._worker._environment.get(key)
        if is_whole(key, content):
            return content  # type: ignore[no-any-return]
        for peer in list(self._peers):
            with suppress(runtime.ray().exceptions.RayError):
                if found := runtime.ray().get(peer.read.remote([key]), timeout=30):
                    self._peers.sort(key=lambda one: one is not peer)
                    return found[key]  # type: ignore[no-any-return]
        raise UnavailableError("No live worker has a block that the query needs.")


class _Exchange:
    """Sends each of the others its payload, and waits for theirs."""

    def __init__(self, number: int, order: Order, open_order: _OpenOrder) -> None:
        self._number = number
        self._order = order
        self._open_order = open_order
        self._turn = 0

    def __call__(self, payloads: Mapping[int, Any]) -> dict[int, Any]:
        open_order = self._open_order
        turn = self._turn
        self._turn += 1
        for worker, payload in payloads.items():
            self._order.peers[worker].deliver.remote(self._order.id, turn, self._number, payload)
        with open_order.arrived:
            while not open_order.arrived.wait_for(
                lambda: len(open_order.mail[turn]) == len(payloads), 0.1
            ):
                progress.check()
            return open_order.mail.pop(turn)
