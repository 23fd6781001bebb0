"""What a load sets aside: in memory while it is little, then in a nameless file."""

import os
import tempfile
from collections import defaultdict, deque
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

MEMORY_BYTES = 96 << 20


@dataclass(frozen=True)
class Spilled:
    """An array in a file, of which any thread may read a slice."""

    file: IO[bytes]
    start: int
    length: int
    kind: np.dtype[Any]

    def __getitem__(self, rows: slice) -> NDArray[Any]:
        first, stop, _ = rows.indices(self.length)
        values = np.empty(stop - first, self.kind)
        os.preadv(self.file.fileno(), [values.data], self.start + first * self.kind.itemsize)
        return values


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
        content = table.write_ipc_stream(None, compression="lz4").getbuffer()
        self._piles[pile].append((self._write(content)[1], len(content)))

    def keep(self, values: NDArray[Any]) -> NDArray[Any] | Spilled:
        """The array, until the spool is closed."""
        if self._held + values.nbytes <= MEMORY_BYTES:
            self._held += values.nbytes
            return values
        return Spilled(*self._write(values.data), len(values), values.dtype)

    def _write(self, content: memoryview) -> tuple[IO[bytes], int]:
        """The file, and where the content starts."""
        self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
        start = self._file.seek(0, 2)
        self._file.write(content)
        self._file.flush()
        return self._file, start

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
