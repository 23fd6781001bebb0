"""The second pass of a load: events become versions, a range of source vertices at a time."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from gstar import progress
from gstar.loading.intake import Intake
from gstar.loading.timeline import Timeline
from gstar.model.arrays import Ints, Longs
from gstar.model.folding import fold, united
from gstar.model.grouping import groups_of
from gstar.model.matching import distinct, sortable, stable_order, starts
from gstar.model.versions import OPEN, Versions
from gstar.storage import codec
from gstar.storage.graph import Draft
from gstar.storage.splicing import Splice

BUCKET_ROWS = 2_500_000
_ATTRIBUTE = "@"
"""Comes before an attribute's name in a table of events."""


class Builder:
    def __init__(
        self, draft: Draft, intake: Intake, timeline: Timeline, attributes: pl.DataFrame
    ) -> None:
        self._draft, self._intake, self._timeline, self._attributes = (
            draft,
            intake,
            timeline,
            attributes,
        )
        self._count = len(timeline.snapshots)
        numbers = np.array([snapshot.number for snapshot in timeline.snapshots])
        self._edges, self._vertices = (
            Splice(table, draft.tip, timeline.base, numbers)
            for table in (draft.edge_table, draft.vertex_table)
        )
        timed, roles = timeline.periods is not None, intake.roles
        self._is_log = timed and "action" in roles
        self.cumulative = timed and not (intake.options.window or "end" in roles or self._is_log)
        self._combine = intake.options.combine or ("min" if intake.format == "dimacs" else "last")
        self.merged = 0
        self.pending: list[pl.DataFrame] = []
        """The events that the next load will need."""

    def build(self, declared: Versions) -> None:
        """`declared` holds vertices with their attributes, and lifetimes as positions."""
        base = self._draft.snapshot(self._timeline.base)
        edges = np.full(self._count, base.edges)
        also = self._edges.stirred
        if not self.cumulative:
            also = distinct(also, self._edges.held().keys)
        arrival, ends = np.full(len(self._draft.ids()), OPEN, np.int32), []
        for low, high, table in self._buckets():
            rows = self._ordered(table)
            keys = rows.keys
            keys = distinct(
                keys[starts(keys)], also[slice(*also.searchsorted([low << 32, high << 32]))]
            )
            held = self._edges.held(keys)
            versions = self._folded(rows, held)
            self._edges.store(keys, versions)
            edges += versions.counts(self._count) - len(held)
            for end in versions.pairs:
                if self.cumulative:
                    np.minimum.at(arrival, end, versions.first)
                else:
                    ends.append(
                        united(Versions(end, np.zeros_like(end), versions.first, versions.stop))
                    )
        codes = np.flatnonzero(arrival != OPEN).astype(np.int32)
        present = Versions.concat([replace(Versions.of(codes), first=arrival[codes]), *ends])
        vertices = base.vertices + self._store_vertices(present, declared)
        for snapshot, *counts in zip(
            self._timeline.snapshots, vertices.tolist(), edges.tolist(), strict=True
        ):
            snapshot.vertices, snapshot.edges = counts
            snapshot.born = int(self._edges.born[snapshot.number])

    def _store_vertices(self, present: Versions, declared: Versions) -> Longs:
        keys = distinct(present.keys, declared.keys, self._vertices.stirred)
        held = self._vertices.held(keys if self.cumulative else None)
        if self.cumulative:
            declared = Versions.concat([held, declared])
        rows = present if self.cumulative else united(present)
        if len(declared):
            declared = united(declared)
            marked = Versions(
                *declared.pairs, declared.first, declared.stop, np.full(len(declared), 2.0)
            )
            both = united(Versions.concat([rows, marked]), "sum")
            rows = Versions.concat(
                [declared, replace(both[both.weights == 1], weight=None)]
            ).coalesced()
        self._vertices.store(distinct(keys, held.keys), rows)
        return rows.counts(self._count) - len(held)

    def _coded(self) -> Iterator[pl.DataFrame]:
        """The events with vertex codes, and times as the periods count them."""
        if note := self._draft.note("pending"):
            yield self._still_needed(codec.unpack_table(note))
        ids, start = self._draft.ids(), 0
        for local, table in self._intake.frames():
            codes = ids.find(local)
            src, dst = codes[table["src"].to_numpy()], codes[table["dst"].to_numpy()]
            if not self._draft.directed:
                src, dst = np.minimum(src, dst), np.maximum(src, dst)
            columns: dict[str, Any] = {"src": src, "dst": dst}
            if self._timeline.periods is not None:
                columns |= {
                    n: self._timeline.times(table[n]) for n in ("time", "end") if n in table.columns
                }
                table = table.drop("file")
            if self._intake.closed_end and "end" in columns:
                end = columns["end"]
                columns["end"] = np.nextafter(end, np.inf) if end.dtype == float else end + 1
            for values in self._attributes.slice(start, table.height):
                columns[_ATTRIBUTE + values.name] = values
            start += table.height
            yield table.with_columns(**columns)

    def _still_needed(self, pending: pl.DataFrame) -> pl.DataFrame:
        in_base = (self.cumulative or self._is_log) and not self._timeline.replaces
        self.merged -= (
            0
            if in_base
            else pending.height
            - pending.select(pl.struct("src", "dst", self._enter(pending)).n_unique()).item()
        )
        return pending.clear() if in_base else pending

    def _buckets(self) -> Iterator[tuple[int, int, pl.DataFrame]]:
        count, spool = -(-self._intake.rows // BUCKET_ROWS), self._intake.spool
        empty = pl.DataFrame(schema={"src": pl.Int32, "dst": pl.Int32, "file": pl.Int32})
        if count <= 1:
            yield 0, OPEN, pl.concat(list(self._coded()) or [empty], how="diagonal_relaxed")
            return
        degrees = np.zeros(len(self._draft.ids()), np.int64)
        for table in self._coded():
            np.add.at(degrees, table["src"].to_numpy()[::16], 1)
            spool.put("coded", table)
        labels = (np.cumsum(degrees) * count // (degrees.sum() + 1)).astype(np.int32)
        for table in spool.take("coded"):
            buckets = labels[table["src"].to_numpy()]
            for rows in groups_of(buckets):
                spool.put(int(buckets[rows[0]]), table[rows])
        bounds = labels.searchsorted(np.arange(count + 1)).tolist()
        for bucket in range(count):
            progress.report("Storing", bucket, count)
            table = pl.concat(list(spool.take(bucket)) or [empty], how="diagonal_relaxed")
            yield bounds[bucket], bounds[bucket + 1], table

    def _enter(self, table: pl.DataFrame) -> pl.Series:
        periods = self._timeline.periods
        return (
            table["file"]
            if periods is None
            else pl.Series("enter", periods.enter(table["time"].to_numpy()))
        )

    def _ordered(self, table: pl.DataFrame) -> Versions:
        """The events by key and time, with the positions in which each counts."""
        src, dst = (table[end].to_numpy(writable=True) for end in ("src", "dst"))
        if not table.height:
            return Versions.of(src, dst)
        periods, enter = self._timeline.periods, self._enter(table).to_numpy(writable=True)
        times = table["time"].to_numpy() if "time" in table.columns else enter
        if periods is None:
            leave = np.where(enter + 1 < self._count, enter + 1, np.int32(OPEN))
        else:
            leave = periods.leave(
                times, table["end"].to_numpy() if "end" in table.columns else None
            )
            forever = self.cumulative or self._is_log
            self.pending.append(
                table.filter(enter == self._count - 1 if forever else leave == OPEN)
            )
        weight = None
        if "weight" in table.columns and self._combine != "count":
            weight = table["weight"].cast(pl.Float64).fill_null(1.0).to_numpy(writable=True)
        attributes = {n[1:]: table[n] for n in table.columns if n.startswith(_ATTRIBUTE)}
        if "action" in table.columns:
            leave[table["action"].to_numpy()] = -1
        order: list[Any] = [src, dst, enter]
        if (weight is not None or attributes or "action" in table.columns) and (
            times[1:] < times[:-1]
        ).any():
            order.append(sortable(times) if times is not enter else enter)
        rows = Versions(src, dst, enter, leave, weight, attributes)[stable_order(*order)]
        self.merged += int(np.count_nonzero(~starts(rows.keys) & ~starts(rows.first)))  # type: ignore[arg-type]
        return rows

    def _folded(self, rows: Versions, held: Versions) -> Versions:
        if len(held) and (self.cumulative or self._is_log):
            rows = Versions.concat([held, rows])
            rows = rows[stable_order(*rows.pairs)]
        if "action" in self._intake.roles and len(rows):
            rows = replace(rows, stop=np.minimum(rows.stop, _next_removal(rows)))
        return fold(rows, "sum" if self._combine == "count" else self._combine)


def _next_removal(rows: Versions) -> Ints:
    """For each row of a log, the position of the next removal of its edge. A removal has stop
    -1.
    """
    edge = np.cumsum(starts(rows.keys)) << 32
    marks = edge + np.where(rows.stop < 0, rows.first, OPEN)
    return np.asarray(np.minimum.accumulate(marks[::-1])[::-1] - edge, np.int32)
