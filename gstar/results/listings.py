"""Results that come as versions, such as `edges()`, and their reductions."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from gstar import progress
from gstar.engine.scene import stretches
from gstar.errors import InputError
from gstar.model.arrays import Floats, Longs
from gstar.model.frames import edge_frame, shown_ends, vertex_frame
from gstar.model.ids import one_or_more
from gstar.model.intervals import leaders, spread, totals
from gstar.model.matching import stable_order
from gstar.model.source import Selection, Source
from gstar.model.versions import Versions
from gstar.results.reducer import value_column
from gstar.results.rows import BATCH_ROWS
from gstar.results.summary import summary_table


class Stretch(NamedTuple):
    numbers: Longs
    versions: Versions
    """By id and then time, with positions among `numbers`."""


@dataclass(frozen=True)
class Listing:
    selection: Selection
    keys: tuple[str, ...]
    read: Callable[[Longs], Versions]
    frame: Callable[[Versions], pl.DataFrame]

    def _stretches(self, ordered: bool = True) -> Iterator[Stretch]:
        source, numbers = self.selection.source, self.selection.numbers
        for piece in stretches(source, numbers) if len(numbers) else [numbers]:
            progress.report("Reading", int(numbers.searchsorted(piece[:1]).sum()), len(numbers))
            rows = self.read(piece)
            yield Stretch(piece, by_id(source, rows, len(self.keys) == 2) if ordered else rows)

    def _dated(self, numbers: Longs, rows: Versions, **more: Any) -> pl.DataFrame:
        table = self.frame(rows).insert_column(0, pl.Series("snapshot", numbers))
        return self.selection.dated(table.with_columns(**more))

    def rows(
        self, keep: Callable[[Versions], Versions] = lambda rows: rows
    ) -> Iterator[pl.DataFrame]:
        sent = False
        for numbers, versions in self._stretches():
            versions = keep(versions)
            labels = np.cumsum(versions.counts(len(numbers))) // (4 * BATCH_ROWS)
            for places in np.split(np.arange(len(numbers)), np.flatnonzero(np.diff(labels)) + 1):
                progress.check()
                alive = (
                    versions.within(places[0].item(), places[-1].item() + 1)
                    if len(places)
                    else versions
                )
                rows, positions = spread(alive.first, alive.stop)
                order = stable_order(positions)
                if len(rows) or not sent:
                    sent = True
                    yield self._dated(numbers[positions[order]], alive[rows[order]])

    def trajectory(self, vertex: int | str | Sequence[int | str]) -> Iterator[pl.DataFrame]:
        codes = self.selection.source.ids().encode(one_or_more(vertex))
        both = len(self.keys) == 2
        return self.rows(
            lambda rows: rows[np.isin(rows.src, codes) | both & np.isin(rows.dst, codes)]
        )

    def _values(self, rows: Versions, column: str | None) -> tuple[Floats, bool]:
        shape = self.frame(rows[:0]).drop(self.keys)
        numeric = [name for name, kind in shape.schema.items() if kind.is_numeric()]
        if not numeric:
            raise InputError("This result has no column of numbers. Use to_polars() or changes().")
        name = value_column(column, numeric)
        if name not in rows.attributes:
            return rows.weights, False
        return rows.attributes[name].cast(pl.Float64).to_numpy(writable=True), shape[
            name
        ].dtype.is_integer()

    def summary(self, column: str | None) -> Iterator[pl.DataFrame]:
        for numbers, rows in self._stretches(ordered=False):
            if column is None and not any(
                k.is_numeric() for k in self.frame(rows[:0]).drop(self.keys).dtypes
            ):
                table = pl.DataFrame({"snapshot": numbers, "count": rows.counts(len(numbers))})
            else:
                values, whole = self._values(rows, column)
                table = summary_table(
                    numbers, totals(rows.first, rows.stop, values, len(numbers)), whole
                )
            yield self.selection.dated(table)

    def top(self, k: int, column: str | None, lowest: bool) -> Iterator[pl.DataFrame]:
        for numbers, rows in self._stretches():
            values = self._values(rows, column)[0]
            order = np.argsort(values if lowest else -values, kind="stable")
            rows = rows[order[: np.count_nonzero(values == values)]]
            chosen, positions = leaders(rows.first, rows.stop, k, rows.counts(len(numbers)))
            ranks = np.arange(len(chosen)) - positions.searchsorted(positions) + 1
            yield self._dated(numbers[positions], rows[chosen], rank=ranks)

    def changes(self) -> Iterator[pl.DataFrame]:
        numbers = self.selection.numbers
        rows = by_id(self.selection.source, self.read(numbers).coalesced(), len(self.keys) == 2)
        yield self.frame(rows).with_columns(first=numbers[rows.first], last=numbers[rows.stop - 1])


def by_id(source: Source, rows: Versions, are_edges: bool) -> Versions:
    ends: Iterable[Any] = shown_ends(source, rows) if are_edges else [rows.src]
    return rows[stable_order(*(source.ids().rank[end] for end in ends), rows.first)]


def edges(selection: Selection) -> Listing:
    source = selection.source
    columns = ["weight", *source.edge_attributes]
    read, frame = (
        lambda numbers: source.edges(numbers, columns),
        lambda rows: edge_frame(source, rows),
    )
    return Listing(selection, ("src", "dst"), read, frame)


def vertices(selection: Selection) -> Listing:
    source, ids = selection.source, selection.source.ids()
    columns = list(source.vertex_attributes)
    read, frame = (
        lambda numbers: source.vertices(numbers, columns),
        lambda rows: vertex_frame(ids, rows),
    )
    return Listing(selection, ("vertex",), read, frame)
