"""Results that come as versions, such as `edges()`, and their reductions."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from gstar import progress
from gstar.engine.chunk import chunks
from gstar.errors import InputError
from gstar.model.arrays import Floats, Longs
from gstar.model.frames import edge_frame, shown_ends, vertex_frame
from gstar.model.ids import one_or_more
from gstar.model.intervals import leaders, spread, totals
from gstar.model.matching import ends_of, keys_of, stable_order
from gstar.model.source import Selection, Source
from gstar.model.versions import Versions
from gstar.operations.reductions import REDUCTIONS
from gstar.operations.requests import Step
from gstar.query.reducers.reducer import batch_rows, slices, value_column
from gstar.query.reducers.sorting import KEY, by_key
from gstar.query.reducers.summary import fits_floats, summary_of_integers, summary_table


class ChunkRows(NamedTuple):
    numbers: Longs
    versions: Versions
    """By id and then time, with positions among `numbers`."""


@dataclass(frozen=True)
class Listing:
    selection: Selection
    keys: tuple[str, ...]
    read: Callable[[Longs], Versions]
    frame: Callable[[Versions], pl.DataFrame]

    def reduced(self, reduction: Step) -> Iterator[pl.DataFrame]:
        options = REDUCTIONS[reduction.name].checked(reduction.arguments)
        if not hasattr(self, reduction.name):
            raise InputError(
                f"{reduction.name} applies to the result of an algorithm, and not to this one."
            )
        yield from getattr(self, reduction.name)(**options)

    def _chunks(self, ordered: bool = True) -> Iterator[ChunkRows]:
        source, numbers = self.selection.source, self.selection.numbers
        for piece in chunks(source, numbers) if len(numbers) else [numbers]:
            progress.report("Reading", int(numbers.searchsorted(piece[:1]).sum()), len(numbers))
            rows = self.read(piece)
            yield ChunkRows(piece, by_id(source, rows, len(self.keys) == 2) if ordered else rows)

    def _dated(self, numbers: Longs, rows: Versions, **more: Any) -> pl.DataFrame:
        table = self.frame(rows).insert_column(0, pl.Series("snapshot", numbers))
        return self.selection.dated(table.with_columns(**more))

    def rows(
        self, keep: Callable[[Versions], Versions] = lambda rows: rows
    ) -> Iterator[pl.DataFrame]:
        sent = False
        for numbers, versions in self._chunks():
            versions = keep(versions)
            for span in spans(versions.counts(len(numbers)), len(versions)):
                progress.check()
                alive = versions.within(span.start, span.stop)
                rows, positions = spread(alive.first, alive.stop)
                order = stable_order(positions)
                if len(rows) or not sent:
                    sent = True
                    for batch in (order[part] for part in slices(len(order))):
                        yield self._dated(numbers[positions[batch]], alive[rows[batch]])

    def trajectory(self, vertex: int | str | Sequence[int | str]) -> Iterator[pl.DataFrame]:
        codes = self.selection.source.ids().encode(one_or_more(vertex))
        both = len(self.keys) == 2
        return self.rows(
            lambda rows: rows[np.isin(rows.src, codes) | both & np.isin(rows.dst, codes)]
        )

    def _numeric(self, rows: Versions) -> list[str]:
        shape = self.frame(rows[:0]).drop(self.keys)
        return [name for name, kind in shape.schema.items() if kind.is_numeric()]

    def _values(self, rows: Versions, column: str | None) -> pl.Series:
        if not (numeric := self._numeric(rows)):
            raise InputError("This result has no column of numbers. Use to_polars() or changes().")
        name = value_column(column, numeric)
        return rows.attributes[name] if name in rows.attributes else pl.Series(rows.weights)

    def summary(self, column: str | None) -> Iterator[pl.DataFrame]:
        tables = []
        for numbers, rows in self._chunks(ordered=False):
            only_counts = column is None and not self._numeric(rows)
            values = None if only_counts else self._values(rows, column)
            tables.append(summary_of(numbers, rows, values))
        # As one table, because a sum past 64 bits in any chunk widens the column in all.
        yield self.selection.dated(pl.concat(tables, how="vertical_relaxed"))

    def top(self, k: int, column: str | None, lowest: bool) -> Iterator[pl.DataFrame]:
        for numbers, rows in self._chunks():
            values = self._values(rows, column)
            if values.dtype.is_integer() and not fits_floats(values):
                values = values.rank("dense")
            keys = _floats(values)
            order = np.argsort(keys if lowest else -keys, kind="stable")
            rows = rows[order[: np.count_nonzero(keys == keys)]]
            counts = rows.counts(len(numbers))
            for span in spans(np.minimum(counts, k), len(rows)):
                alive = rows.within(span.start, span.stop) if len(span) < len(numbers) else rows
                lives = alive.first - span.start, alive.stop - span.start
                chosen, positions = leaders(*lives, k, counts[span.start : span.stop])
                ranks = np.arange(len(chosen)) - positions.searchsorted(positions) + 1
                for batch in slices(len(chosen)):
                    shown = numbers[span.start + positions[batch]]
                    yield self._dated(shown, alive[chosen[batch]], rank=ranks[batch])

    def changes(self) -> Iterator[pl.DataFrame]:
        source, numbers = self.selection.source, self.selection.numbers
        if len(list(chunks(source, numbers))) > 1:
            groups: Iterable[Versions] = map(self._unpacked, by_key(self._packed()))
        else:
            groups = [self.read(numbers)]
        for versions in groups:
            versions = by_id(source, versions.coalesced(), len(self.keys) == 2)
            for rows in (versions[batch] for batch in slices(len(versions))):
                first, last = numbers[rows.first], numbers[rows.stop - 1]
                yield self.frame(rows).with_columns(first=first, last=last)

    def _packed(self) -> Iterator[pl.DataFrame]:
        """Each chunk as a table for `by_key`. Prefixes keep the names of attributes apart."""
        source = self.selection.source
        rank = source.ids().rank
        for numbers, rows in self._chunks(ordered=False):
            start = int(self.selection.numbers.searchsorted(numbers[0]))
            ends = shown_ends(source, rows) if len(self.keys) == 2 else rows.pairs
            columns = {
                KEY: keys_of(rank[ends[0]], rank[ends[1]]),
                " pair": rows.keys,
                " first": rows.first + start,
                " stop": rows.stop + start,
                " weight": rows.weights,
            }
            yield pl.DataFrame(columns | {f"_{n}": values for n, values in rows.attributes.items()})

    @staticmethod
    def _unpacked(table: pl.DataFrame) -> Versions:
        pair, first, stop, weight = (c.to_numpy(writable=True) for c in table[:, 1:5])
        attributes = {c.name[1:]: c.alias(c.name[1:]) for c in table.get_columns()[5:]}
        return Versions(*ends_of(pair), first, stop, weight, attributes)


def summary_of(numbers: Longs, rows: Versions, values: pl.Series | None) -> pl.DataFrame:
    """Of the rows' values in each snapshot; just the count of rows, if there are none."""
    if values is None:
        return pl.DataFrame({"snapshot": numbers, "count": rows.counts(len(numbers))})
    if values.dtype.is_integer():
        return summary_of_integers(numbers, rows, values)
    measures = totals(rows.first, rows.stop, _floats(values), len(numbers))
    return summary_table(numbers, measures, whole=False)


def _floats(values: pl.Series) -> Floats:
    return values.cast(pl.Float64).to_numpy(writable=True)


def spans(counts: Longs, versions: int) -> Iterator[range]:
    """The positions, in at least one range, each of which holds a few batches of rows.

    Each range costs a pass over the versions, so it may also hold as many rows as they do.
    """
    labels = np.cumsum(counts) // max(4 * batch_rows(), versions)
    cuts = [0, *(np.flatnonzero(np.diff(labels)) + 1).tolist(), len(counts)]
    return (range(*ends) for ends in pairwise(cuts))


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
