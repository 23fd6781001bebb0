"""Stores the vertices that a load declares: in a vertex table, or in a format that lists them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from gstar.errors import InputError
from gstar.model.arrays import Flags
from gstar.model.clock import unit_of
from gstar.model.events import ADD, ALWAYS, INTERVAL, NEVER, SPELL, Events
from gstar.model.folding import fold
from gstar.model.matching import sortable, stable_order
from gstar.model.versions import Versions
from gstar.storage.commits import attributes_of
from gstar.storage.graph import Draft


@dataclass(frozen=True)
class VertexTable:
    rows: pl.DataFrame
    """`vertex` and typed attributes."""
    times: pl.DataFrame
    """Any of `time` and `end`, as datetimes or numbers."""
    file: int | None = None
    """The file that lists these vertices; None for a table of their own."""
    closed_end: bool | Flags = False
    """Whether a vertex still exists at its `end`: for all rows, or for each."""


class Declared:
    """A load's vertex tables, with their ids and attributes stored."""

    def __init__(self, draft: Draft, tables: list[VertexTable], files: int, unit: str | None):
        self._draft = draft
        self._files = files
        self._unit = unit
        self._tables = [(table, self._coded(table.rows)) for table in tables]

    def _coded(self, table: pl.DataFrame) -> Versions:
        rows = Versions.of(self._draft.intern(table["vertex"]))
        return replace(rows, attributes=attributes_of(table, self._draft.vertex_table, "vertex"))

    def events(self) -> Events:
        """A table without times holds from the last period on; in a first load, always."""
        log, pieces = self._draft.log, []
        head = self._draft.snapshot(self._draft.manifest.head)
        now = ALWAYS
        if log.end is not None:
            now = log.clock.time(log.end if head.start is None else head.start)
        for table, rows in self._tables:
            time: Any = self._times(table, "time", ALWAYS) if table.times.width else now
            shape: Any = ADD
            end: Any = 0
            if "end" in table.times.columns:
                end = self._times(table, "end", NEVER)
                shape = np.where((end != NEVER) & table.closed_end, SPELL, INTERVAL)
            pieces.append(Events.about(rows, time, log.sequence + np.arange(len(rows)), shape, end))
            log.sequence += len(rows)
        return Events.concat(pieces)

    def _times(self, table: VertexTable, role: str, absent: int) -> Any:
        if role not in table.times.columns:
            return absent
        values, clock, unit = table.times[role], self._draft.log.clock, self._unit
        if not values.dtype.is_numeric():
            if clock.kind != "dates":
                raise InputError(
                    f"The vertices' {role}s are dates, and the edges' times are plain numbers. "
                    f"Write all in one way, or set `vertex_{role}` to none."
                )
            values, unit = values.to_physical(), None
        elif clock.kind == "dates" and not unit and values.null_count() < len(values):
            unit = unit_of(values.min(), values.min())
        times = clock.read(values.fill_null(values.min() or 0).to_numpy(), unit)
        return np.where(values.is_null().to_numpy(), absent, times)

    def by_file(self) -> Versions:
        """Where files are snapshots, a file's vertices are in its own, and a table's in all."""
        pieces = []
        for table, rows in self._tables:
            if "time" in table.times.columns:
                times = table.times["time"].to_physical().cast(pl.Float64).fill_null(-np.inf)
                rows = rows[stable_order(sortable(times.to_numpy()))]
            lifetime = (0, self._files) if table.file is None else (table.file, table.file + 1)
            pieces.append(rows.living(*lifetime))
        rows = Versions.concat(pieces)
        return fold(rows[stable_order(rows.src)], "fill")
