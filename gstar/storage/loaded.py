"""The inputs that a graph has taken, remembered as receipts."""

import msgspec

from gstar.storage.graph import StoredGraph
from gstar.storage.receipts import Once

HABITS_NOTE = "loads"
"""The manifest's note on how they were read."""


class Loaded(msgspec.Struct, array_like=True):
    name: str
    sequences: tuple[int, int] | None
    """The first and stop of the load's sequence numbers, if it went into a timed graph."""


def loaded_key(graph: StoredGraph, digest: str) -> Once:
    """No idempotency key starts with a NUL, which a header cannot hold."""
    return Once(f"\0loaded {graph.manifest.identity} {digest}", b"")
