"""An answer that keeps up with the writes to its graph."""

from collections.abc import Iterator
from typing import Self

import polars as pl

from gstar.backends.protocol import NoticeStream
from gstar.model import zones
from gstar.operations.outcomes import Notice


class Feed:
    """The tables of `Result.follow`. `notice` says which rows the latest one replaces."""

    notice: Notice

    def __init__(self, stream: NoticeStream) -> None:
        self._stream = stream

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> pl.DataFrame:
        """Waits for as long as nothing changes."""
        self.notice, table = next(self._stream)
        return zones.relabelled(table)

    def answers(self) -> Iterator[pl.DataFrame]:
        """Give the whole answer after each change, in place of the rows that changed."""
        held = None
        for table in self:
            notice = self.notice
            if held is None or notice.whole:
                held = table
            else:
                kept = held.filter(~pl.col("snapshot").is_in(notice.snapshots + notice.dropped))
                held = pl.concat([kept, table], how="diagonal_relaxed")
                held = held.sort("snapshot", maintain_order=True)
            if not notice.more:
                yield held

    def close(self) -> None:
        """Stop following."""
        self._stream.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
