"""A load's events, set aside so that they can be read in two ways.

They lie in *pieces* of consecutive rows, each sorted by key. A piece is mostly a slice of time, as
the table of events wants it. A *bucket* is a range of source vertices from every piece, so it has
all the events of its edges, as the cutter wants them.

                 bucket 0   bucket 1
    piece 0     |a>b a>c   |c>d d>a |
    piece 1     |a>b b>c   |d>a     |
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from gstar import threads
from gstar.cutting.cutter import in_order
from gstar.cutting.periods import Cadence
from gstar.loading.intake import Intake
from gstar.model.arrays import Longs
from gstar.model.events import Events
from gstar.model.versions import OPEN
from gstar.revisions import revision
from gstar.revisions.main_line import TimeSpan, span_of, widest
from gstar.storage.graph import Draft


@dataclass(frozen=True)
class _Piece:
    length: int
    columns: dict[str, Any]
    """Arrays, or spilled ones. Numbers that are all 0 are left out."""
    attributes: dict[str, pl.Series]

    def __getitem__(self, rows: slice) -> Events:
        columns = {name: values[rows] for name, values in self.columns.items()}
        for name, kind in Events.NUMBERS.items():
            columns.setdefault(name, np.zeros(len(columns["src"]), kind))
        return Events(**columns, attributes={n: v[rows] for n, v in self.attributes.items()})


class Arrivals:
    def __init__(
        self, draft: Draft, events: Iterable[Events], intake: Intake, cadence: Cadence | None
    ) -> None:
        self._pieces: list[_Piece] = []
        self.span: TimeSpan | None = None
        self.shapes: set[int] = set()
        count = draft.writing.threads if intake.rows > revision.BUCKET_ROWS else 1
        for piece in threads.in_order(in_order, _gathered(events), count, sparing=True):
            self.span = widest([self.span, span_of(piece, draft.log.clock, cadence)])
            self.shapes |= piece.shapes
            columns = {"src": piece.src, "dst": piece.dst}
            numbers = zip(Events.NUMBERS, piece.numbers, strict=True)
            columns |= {name: values for name, values in numbers if values.any()}
            columns |= {} if piece.weight is None else {"weight": piece.weight}  # type: ignore[dict-item]
            kept = {name: intake.spool.keep(values) for name, values in columns.items()}
            self._pieces.append(_Piece(len(piece), kept, piece.attributes))

    def __len__(self) -> int:
        return sum(piece.length for piece in self._pieces)

    def pieces(self) -> Iterator[Events]:
        return (piece[:] for piece in self._pieces)

    def buckets(self) -> list["Bucket"]:
        """Of about equal size. Together they cover all codes."""
        count = -(-len(self) // revision.BUCKET_ROWS)
        if count <= 1:
            return [Bucket(0, OPEN, [(piece, slice(None)) for piece in self._pieces])]
        step = max(len(self) // (256 * count), 1)
        sample = np.sort(np.concatenate([p.columns["src"][:][::step].copy() for p in self._pieces]))
        bounds = np.unique([0, *sample[np.arange(1, count) * len(sample) // count], OPEN])
        places: list[Longs] = [p.columns["src"][:].searchsorted(bounds) for p in self._pieces]
        return [
            Bucket(
                int(bounds[at]),
                int(bounds[at + 1]),
                [
                    (p, slice(*cuts[at : at + 2]))
                    for p, cuts in zip(self._pieces, places, strict=True)
                ],
            )
            for at in range(len(bounds) - 1)
        ]


@dataclass(frozen=True)
class Bucket:
    low: int
    high: int
    """Its source codes run from `low` up to this."""
    slices: list[tuple[_Piece, slice]]

    def read(self) -> Events:
        return Events.concat([piece[rows] for piece, rows in self.slices])


def _gathered(frames: Iterable[Events]) -> Iterator[Events]:
    """In pieces of about a bucket's size."""
    waiting: list[Events] = []
    for events in frames:
        for start in range(0, len(events), revision.BUCKET_ROWS):
            waiting.append(events[start : start + revision.BUCKET_ROWS])
            if 4 * sum(map(len, waiting)) >= 3 * revision.BUCKET_ROWS:
                yield Events.concat(waiting)
                waiting = []
    if waiting:
        yield Events.concat(waiting)
