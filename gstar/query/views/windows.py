"""Views whose snapshots each unite several stored ones.

View snapshot j, from 1, ends after stored snapshot j * every and reaches back `size` of them. The
last may end early; it and those that reach back past the start are flagged partial.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from gstar.errors import InputError
from gstar.model.arrays import Longs
from gstar.model.folding import fold
from gstar.model.intervals import spread
from gstar.model.matching import stable_order
from gstar.model.source import Selection, Source
from gstar.model.versions import Versions
from gstar.query.views.derived import Derived


class _United(Derived):
    def __init__(self, selection: Selection, size: int | None, every: int, combine: str) -> None:
        super().__init__(selection.source)
        self._stored, self._combine, self.cumulative = selection.main_line(), combine, size is None
        count = len(self._stored.numbers)
        ends = np.arange(every, count + every, every)
        starts = np.zeros_like(ends) if size is None else ends - size
        self._starts, self._ends = starts.clip(0, count), ends.clip(0, count)
        self._partial = (starts < 0) | (ends > count)

    def snapshots(self) -> pl.DataFrame:
        stored, number = self._stored.table, np.arange(1, len(self._ends) + 1)

        def within(column: str) -> Longs:
            running = np.append(0, np.cumsum(stored[column].to_numpy()))
            return running[self._ends] - running[self._starts]  # type: ignore[no-any-return]

        earliest = stored[np.minimum(self._starts, len(stored) - 1)]
        entered = np.diff(np.cumsum(stored["born"].to_numpy())[self._ends - 1], prepend=0)
        latest: pl.DataFrame = stored[self._ends - 1]
        return latest.with_columns(
            snapshot=number,
            name=pl.lit(None, pl.String),
            parent=pl.Series(number - 1).replace(0, None),
            start=earliest["start"],
            partial=self._partial | (within("partial") > 0),
            edges=earliest["edges"] + within("born"),
            born=entered,
        )

    def stored(self, snapshots: Longs) -> Longs:
        low, high = self._starts[snapshots[:1] - 1].sum(), self._ends[snapshots[-1:] - 1].sum()
        return self._stored.numbers[low:high]

    def edges(self, snapshots: Longs, columns: Sequence[str] = ()) -> Versions:
        combine = self._combine if "weight" in columns else "last"
        return self._united(self.base.edges, snapshots, columns, combine)

    def vertices(self, snapshots: Longs, columns: Sequence[str] = ()) -> Versions:
        return self._united(self.base.vertices, snapshots, columns, "last")

    def _united(
        self, read: Callable[..., Versions], snapshots: Longs, columns: Sequence[str], combine: str
    ) -> Versions:
        starts, ends = self._starts[snapshots - 1], self._ends[snapshots - 1]
        numbers, low = self.stored(snapshots), int(starts[:1].sum())
        rows = read(numbers, columns)
        rows = rows[stable_order(rows.src, rows.dst, rows.first)]
        if combine in ("sum", "count"):
            repeated, positions = spread(rows.first, rows.stop)
            rows = replace(rows[repeated], first=positions, stop=positions + 1)  # type: ignore[arg-type]
            rows = replace(rows, weight=None) if combine == "count" else rows
        places = np.arange(low, low + len(numbers) + 1)
        enter = ends.searchsorted(places, "right").astype(np.int32)[rows.first]
        leave = starts.searchsorted(places).astype(np.int32)[rows.stop]
        return fold(replace(rows, first=enter, stop=leave), combine.replace("count", "sum"))


def refuse_cumulative(source: Source, what: str) -> None:
    if source.cumulative:
        raise InputError(
            f"Each snapshot of {source.name!r} holds all earlier events, so {what} would mean "
            "nothing. Load the graph with `window` equal to `every`."
        )


def rolling(selection: Selection, size: int | None, every: int, combine: str) -> Selection:
    if size is not None or combine in ("sum", "count"):
        refuse_cumulative(selection.source, "rolling" if size else f"expanding by {combine}")
    source = _United(selection, size, every, combine)
    return Selection(source, source.snapshots(), filtered=True)


def expanding(selection: Selection, every: int, combine: str) -> Selection:
    return rolling(selection, None, every, combine)
