"""What an open store keeps in memory."""

import os
from contextlib import suppress
from pathlib import Path

from gstar.model.memo import Lru

LEAST_BLOCK_BYTES = 64 << 20
"""A cache of up to this size holds only blocks."""
MOST_BLOCK_BYTES = 256 << 20
_MOST_BY_DEFAULT = 2 << 30
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


class Cache(Lru):
    """Decoded blocks, which never change. What questions derive from them is in `derived`.

    The two are apart so that a large question does not slow the next commit.
    """

    def __init__(self, total: int | None = None) -> None:
        super().__init__(0)
        self.derived = Lru(0)
        self.limit_to(default_bytes() if total is None else total)

    def limit_to(self, total: int) -> None:
        self.resize(min(total, max(min(total // 2, MOST_BLOCK_BYTES), LEAST_BLOCK_BYTES)))
        self.derived.resize(total - self.capacity)

    def share_for_one_of(self, workers: int) -> int:
        total = self.capacity + self.derived.capacity
        return max(total // workers, min(total, LEAST_BLOCK_BYTES))


def default_bytes() -> int:
    """An eighth of the memory of the machine, or of the container."""
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(OSError, ValueError):
        memory = min(memory, int(_CONTAINER_LIMIT.read_text()))
    return min(memory // 8, _MOST_BY_DEFAULT)
