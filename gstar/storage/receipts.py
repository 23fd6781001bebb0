"""Makes a retried write apply once: its outcome is stored under its key, in its own transaction."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import msgspec
import xxhash

from gstar.errors import ConflictError, DamageError
from gstar.storage.transactions import Reading, Writing

KEPT = 1_000_000
"""How many of the latest keys are remembered."""
_BY_KEY, _BY_AGE = b"\x01", b"\x02"

Outcome = TypeVar("Outcome")


class Once(NamedTuple):
    key: str
    request: bytes
    """A digest of what was asked, so that a key used for something else is noticed."""

    @property
    def slot(self) -> bytes:
        return _BY_KEY + xxhash.xxh3_128_digest(self.key.encode())


def earlier(reading: Reading, once: Once | None, kind: Any) -> Any:
    """The outcome of this write if it has been applied, else None."""
    stored = reading.shelf.get(once.slot) if once else None
    if once is None or stored is None:
        return None
    if xxhash.xxh3_64_digest(stored[8:]) != stored[:8]:
        raise DamageError(f"The store {reading.place} is damaged: a receipt fails its checksum.")
    request, outcome = msgspec.msgpack.decode(stored[8:])
    if request != once.request:
        raise ConflictError(
            f"The idempotency key {once.key!r} was used for another request. Use a new key."
        )
    return msgspec.convert(outcome, kind)


def applied(
    writing: Writing, once: Once | None, kind: type[Outcome], write: Callable[[], Outcome]
) -> Outcome:
    if (outcome := earlier(writing, once, kind)) is not None:
        return outcome  # type: ignore[no-any-return]
    outcome = write()
    if once:
        content = msgspec.msgpack.encode((once.request, outcome))
        writing.shelf.put(once.slot, xxhash.xxh3_64_digest(content) + content)
        ring = _BY_AGE + (writing.catalogue.receipts % KEPT).to_bytes(4)
        if oldest := writing.shelf.get(ring):
            writing.shelf.delete(oldest)
        writing.shelf.put(ring, once.slot)
        writing.catalogue.receipts += 1
    return outcome
