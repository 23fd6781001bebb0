"""Blocks that a write has dropped stay in the database until no reader can need them.

They are listed under the serial number of the last state that may hold them. A block is in no
state before its own serial number, so a lease keeps only what it can see, however long it lasts.

A write never deletes what it drops itself, since a reader may begin while it commits.
"""

from collections.abc import Callable, Sequence
from typing import Any

from gstar.storage.records import BLOCK_NAME_BYTES, Block, serial_of

_PREFIX = b"\x00dropped"


def add(transaction: Any, blocks: Sequence[Block], last_state: int) -> None:
    """Those that are newer than `last_state` are deleted at once."""
    kept = []
    for block in blocks:
        if serial_of(block) > last_state:
            transaction.delete(block)
        else:
            kept.append(block)
    if kept:
        key = _PREFIX + last_state.to_bytes(8)
        transaction.put(key, transaction.get(key, b"") + b"".join(kept))


def sweep(transaction: Any, newest_lease: Callable[[int], int]) -> None:
    """Delete what no lease can see. The rest is listed under the newest lease that can."""
    for key in _lists(transaction):
        last_state = int.from_bytes(key[-8:])
        if (lease := newest_lease(last_state)) < last_state:
            add(transaction, _blocks(transaction.pop(key)), lease)


def keys(transaction: Any) -> set[bytes]:
    """The lists and their blocks, none of which belongs to the present state."""
    lists = _lists(transaction)
    return {*lists, *(block for key in lists for block in _blocks(transaction.get(key)))}


def _lists(transaction: Any) -> list[bytes]:
    cursor = transaction.cursor()
    found = []
    cursor.set_range(_PREFIX)
    while (key := cursor.key()).startswith(_PREFIX):
        found.append(key)
        cursor.next()
    return found


def _blocks(names: bytes) -> list[Block]:
    return [names[at : at + BLOCK_NAME_BYTES] for at in range(0, len(names), BLOCK_NAME_BYTES)]
