"""Tables set aside during a load: in memory while they are few, then in a nameless file."""

import tempfile
from collections import defaultdict, deque
from collections.abc import Hashable, Iterator
from typing import IO

import polars as pl

MEMORY_BYTES = 256 << 20


class Spool:
    def __init__(self) -> None:
        self._piles: dict[Hashable, deque[pl.DataFrame | tuple[int, int]]] = defaultdict(deque)
        self._held = 0.0
        self._file: IO[bytes] | None = None

    def put(self, pile: Hashable, table: pl.DataFrame) -> None:
        if self._held + table.estimated_size() <= MEMORY_BYTES:
            self._held += table.estimated_size()
            self._piles[pile].append(table)
            return
        self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
        start = self._file.seek(0, 2)
        size = self._file.write(table.write_ipc_stream(None, compression="lz4").getbuffer())
        self._piles[pile].append((start, size))

    def take(self, pile: Hashable) -> Iterator[pl.DataFrame]:
        """The pile's tables in order. Each leaves the spool."""
        while self._piles[pile]:
            item = self._piles[pile].popleft()
            if isinstance(item, pl.DataFrame):
                self._held -= item.estimated_size()
                yield item
            elif self._file:
                self._file.seek(item[0])
                yield pl.read_ipc_stream(self._file.read(item[1]))

    def close(self) -> None:
        if self._file:
            self._file.close()
