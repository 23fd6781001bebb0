"""Makes the workers hold what the store's state says they should.

Every write ends with the same steps, whether it is a commit, a split, a move or a repair:

1. Give each segment a place on live workers.
2. Copy to each worker the blocks that it lacks. It checks their hashes and syncs them.
3. Send every worker the new catalogue and receipts. The write can now be rebuilt from any of them.
4. Commit on the coordinator, which switches readers over, and drop its own copy of new edges.

Old copies are deleted afterwards, once no query that began before the switch is running.
"""

import itertools
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import msgspec

from gstar.cluster import placement
from gstar.cluster.inventory import inventory, placement_of
from gstar.cluster.pool import WorkerLostError, WorkerPool
from gstar.errors import UnavailableError
from gstar.model.memo import Lru
from gstar.storage.database import Hooks, Pin
from gstar.storage.environment import Environment
from gstar.storage.records import Block, is_block, serial_of, size_of
from gstar.storage.transactions import ROOT, Reading, Shelf, Writing, sealed

STAMP = b"\x00stamp"
"""On a worker: orders the catalogues that workers hold."""
SHIPMENT_BYTES = 32 << 20


class _Shelf:
    def __init__(self, transaction: Any, replicator: "Replicator") -> None:
        self.transaction = transaction
        self._replicator = replicator
        self.receipts: dict[bytes, bytes | None] = {}

    def get(self, key: bytes) -> Any:
        content = self.transaction.get(key)
        if content is not None or not is_block(key):
            return content
        if isinstance(self.transaction, Environment):  # a query, which must leave `recent` alone
            return self._fetched(key)
        return self._replicator.recent.get(key, size_of(key), lambda: self._fetched(key))

    def _fetched(self, block: Block) -> bytes:
        if (content := self._replicator.fetch([block]).get(block)) is None:
            raise UnavailableError(
                "No live worker has a block that this needs. `gstar cluster status` shows the "
                "workers."
            )
        return content

    def put(self, key: bytes, value: bytes) -> None:
        self.transaction.put(key, value)
        if not is_block(key):
            self.receipts[key] = value

    def delete(self, key: bytes) -> None:
        self.transaction.delete(key)
        if not is_block(key):
            self.receipts[key] = None


def shipments(blocks: Iterable[Block]) -> Iterator[list[Block]]:
    ordered = sorted(blocks)
    totals = itertools.accumulate(map(size_of, ordered))
    for _, batch in itertools.groupby(
        zip(ordered, totals, strict=True), lambda item: item[1] // SHIPMENT_BYTES
    ):
        yield [block for block, _ in batch]


class Replicator(Hooks):
    def __init__(self, pool: WorkerPool) -> None:
        self.pool = pool
        self._attempts = itertools.count()
        self.recent = Lru(64 << 20)
        """What writes have lately read or sent. The next one merges the same fresh runs."""
        self.excluded: set[int] = set()
        """Workers that are being drained."""
        self._doubtful: set[bytes] = set()
        """Receipts that a worker may hold from a write that then failed, or may have missed."""
        self._readers: dict[Pin, set[Block]] = {}
        """For each reader, the blocks of its state that have become garbage since it began."""
        self._garbage: dict[int, set[Block]] = {}
        self._lock = threading.RLock()  # the garbage collector may end a reader at any moment

    @contextmanager
    def pinned(self) -> Iterator[Pin]:
        pin = Pin()
        with self._lock:
            self._readers[pin] = set()
        try:
            yield pin
        finally:
            with self._lock:
                del self._readers[pin]

    def shelf(self, transaction: Any) -> Shelf:
        return _Shelf(transaction, self)

    def fetch(self, blocks: Iterable[Block]) -> dict[Block, bytes]:
        """Those that some live worker has whole."""
        wanted = set(blocks)
        found: dict[Block, bytes] = {}
        for number, handle in list(self.pool.live.items()):
            if asked := (wanted - found.keys()) & handle.blocks:
                with suppress(WorkerLostError):
                    found |= self.pool.call("read", {number: (list(asked),)})[number]
                    handle.blocks -= asked - found.keys()
        return found

    def before_commit(self, writing: Writing) -> None:
        while True:
            with suppress(WorkerLostError):
                return self._replicate(writing)

    def _replicate(self, writing: Writing) -> None:
        settings = self.pool.settings
        shelf = writing.shelf
        live = dict(self.pool.live)
        assert isinstance(shelf, _Shelf)
        if len(usable := live.keys() - self.excluded) < len(settings.layouts):
            raise UnavailableError(
                f"A write needs {len(settings.layouts)} live workers, and there are "
                f"{len(usable)}. Nothing was changed. Run `gstar cluster repair`."
            )
        before = placement_of(writing)
        if (
            placed := placement.completed(before, inventory(writing).sizes, settings, usable)
        ) != before:
            writing.set_note(writing.catalogue.notes, "placement", placement.encoded(placed))
        state = inventory(writing)
        wanted = state.held_by(placed)
        lacking = {
            number: (wanted[number] | state.metadata) - handle.blocks
            for number, handle in live.items()
        }
        for batch in shipments(set().union(*lacking.values())):
            here = {
                block: content
                for block in batch
                if (content := shelf.transaction.get(block)) is not None
            }
            for block in here.keys() - state.metadata:
                self.recent.get(block, size_of(block), partial(here.get, block))
            contents = here | self.fetch(set(batch) - here.keys())
            parcels = {
                number: {b: contents[b] for b in lacking[number] & contents.keys()}
                for number in live
            }
            self.pool.call(
                "write", {number: (parcel,) for number, parcel in parcels.items() if parcel}
            )
            for number, parcel in parcels.items():
                live[number].blocks.update(parcel)
        if live.keys() - self.pool.live.keys():
            raise WorkerLostError
        heading = {
            ROOT: sealed(writing.catalogue),
            STAMP: msgspec.msgpack.encode((settings.generation, next(self._attempts))),
        }
        self._doubtful |= shelf.receipts.keys()
        changed = {key: shelf.transaction.get(key) for key in self._doubtful}
        self.pool.call(
            "write",
            {
                n: ((changed if m.current else changed | dict(self.receipts(writing))) | heading,)
                for n, m in live.items()
            },
        )
        for handle in live.values():
            handle.current = True
        self._doubtful = set(shelf.receipts) | (
            self._doubtful if len(live) < len(settings.nodes) else set()
        )
        for block in set().union(*lacking.values()) - state.metadata:
            shelf.transaction.delete(block)

    def collect(self, reading: Reading) -> None:
        """Delete the copies that nothing needs. Writers must be kept out meanwhile."""
        state = inventory(reading)
        live = dict(self.pool.live)
        wanted = state.held_by(placement_of(reading))
        scarce = set().union(
            *(blocks - live[n].blocks if n in live else blocks for n, blocks in wanted.items())
        )
        spare = {
            n: handle.blocks - wanted[n] - state.metadata - scarce for n, handle in live.items()
        }
        with self._lock:
            for number, blocks in spare.items():
                new = blocks - self._garbage.get(number, set())
                for pin, spared in list(self._readers.items()):
                    spared |= {block for block in new if serial_of(block) <= pin.serial}
            self._garbage = spare
            in_use = set().union(*self._readers.values())
        for number, blocks in spare.items():
            if doomed := blocks - in_use:
                live[number].blocks -= doomed
                with suppress(WorkerLostError):
                    self.pool.call("write", {number: (dict.fromkeys(doomed),)})

    def receipts(self, reading: Reading) -> Iterator[tuple[bytes, bytes]]:
        assert isinstance(reading.shelf, _Shelf)
        cursor = reading.shelf.transaction.cursor()
        return cursor.iternext() if cursor.set_range(b"\x01") else iter(())
