"""Vertices that a load declares: in a vertex table, or in a format that lists them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from gstar.errors import InputError
from gstar.formats import headers
from gstar.formats.parsed import LINE, OPEN_END, Parsed
from gstar.loading import mapping
from gstar.loading.intake import Intake
from gstar.loading.numbers import Numbers, typed
from gstar.model.arrays import Flags
from gstar.model.clock import unit_of
from gstar.model.events import ADD, ALWAYS, INTERVAL, NEVER, SPELL, Events
from gstar.model.folding import fold
from gstar.model.matching import sortable, stable_order
from gstar.model.updates import id_column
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


def vertex_table(name: str, parsed: Parsed, intake: Intake, known: dict[str, str]) -> VertexTable:
    """`known` gives the types of the graph's attributes."""
    names, pieces, given = parsed.names, list(parsed.frames), intake.options.vertex_id
    if not pieces:
        return VertexTable(pl.DataFrame(schema={"vertex": pl.Int64}), pl.DataFrame())
    table = pl.concat(pieces, how="vertical_relaxed")
    columns, times = _times_in(name, parsed, table, intake)
    free = [column for column in names if column not in columns.values()] or names
    usual = (
        column for key in headers.VERTEX_IDS for column in free if headers.plain(column) == key
    )
    key = mapping.find(name, names, given, "vertex_id") if given else next(usual, free[0])
    ids = id_column(table[key], f"Column {key} of {name}")
    if ids.has_nulls():
        raise _bad_cell(name, parsed, table, key, ids.is_null(), "an id")
    timed = "".join(f", with {role} = {column}" for role, column in columns.items())
    intake.notes.append(f"Declared {table.height:,} vertices from {name}, by column {key}{timed}.")

    others = [n for n in (free if intake.options.every else names) if n != key and parsed.named]
    attributes = {}
    for column in others:
        attribute = mapping.attribute_name(column, of_vertex=True)
        numbers = Numbers(intake.options.decimal, parsed.separator)
        attributes[attribute] = typed(table[column], numbers, known.get(attribute), intake.zone)
    closed = ~table[OPEN_END].to_numpy() if OPEN_END in table.columns else False
    return VertexTable(pl.DataFrame({"vertex": ids} | attributes), times, closed_end=closed)


def _times_in(
    name: str, parsed: Parsed, table: pl.DataFrame, intake: Intake
) -> tuple[dict[str, str], pl.DataFrame]:
    """The column of the times, and of the ends; and their values."""
    columns: dict[str, str] = {}
    times: dict[str, pl.Series] = {}
    for role in ("time", "end"):
        option = f"vertex_{role}"
        given = getattr(intake.options, option)
        if given and given.lower() != "none":
            if not (intake.options.every or "time" in intake.roles):
                raise InputError(f"`{option}` needs edges that have times. Name theirs as `time`.")
            found = [mapping.find(name, parsed.names, given, option)]
        elif given or not parsed.named or not (intake.options.every or "time" in intake.roles):
            continue
        else:
            free = [n for n in parsed.names if n != intake.options.vertex_id]
            found = [n for n in free if headers.plain(n) in headers.OTHERS[role]]
        if len(found) > 1:
            raise InputError(
                f"In {name}, the {role} could be {' or '.join(found)}. Name one as `{option}`, or "
                "set that to none."
            )
        for column in found:
            values = _read_times(table[column], intake, f"column {column} of {name}")
            unread = values.is_null() & table[column].is_not_null()
            if not given and values.null_count() == len(values):
                continue  # an attribute that is only named like a time
            if unread.any():
                raise _bad_cell(name, parsed, table, column, unread, f"a time (see `{option}`)")
            columns[role], times[role] = column, values
    if len(times) == 2 and times["time"].dtype.is_numeric() == times["end"].dtype.is_numeric():
        early = (times["end"] < times["time"]).fill_null(False)
        if early.any():
            raise _bad_cell(name, parsed, table, columns["end"], early, "at or after the start")
    return columns, pl.DataFrame(times)


def _read_times(cells: pl.Series, intake: Intake, place: str) -> pl.Series:
    """They may be dates where the edges' times are numbers, or the other way round."""
    reader = Intake(intake.options, intake.spool)
    reader.calendar.day_first = intake.calendar.day_first
    times = reader.times(cells, Numbers(intake.options.decimal, None), place)
    intake.fractional |= reader.fractional
    return times.cast(pl.Datetime("us", "UTC")) if reader.dates else times


def _bad_cell(
    name: str, parsed: Parsed, table: pl.DataFrame, column: str, bad: pl.Series, wanted: str
) -> InputError:
    row = bad.arg_max() or 0
    cell = table[column][row]
    found = "it is empty, but must be" if cell is None else f"{cell!r} is not"
    return InputError(
        f"{name}, {parsed.unit} {table[LINE][row]}, column {column}: {found} {wanted}."
    )


def listed_in_files(intake: Intake, known: dict[str, str]) -> list[VertexTable]:
    tables = []
    for at, file in enumerate(intake.files):
        if file.vertices is None or not file.vertices.height:
            continue
        rows = file.vertices.drop("start", "end", OPEN_END, strict=False)
        rows = rows.rename({n: mapping.attribute_name(n, of_vertex=True) for n in rows.columns[1:]})
        ids = id_column(rows["vertex"], file.name)
        if ids.has_nulls() or (ids.cast(pl.String) == "").any():
            raise InputError(f"{file.name} has a vertex without an id. Give each one.")
        columns = [typed(c, Numbers(".", None), known.get(c.name), intake.zone) for c in rows]
        times = {
            role: _read_times(file.vertices[column], intake, file.name)
            for role, column in (("time", "start"), ("end", "end"))
            if column in file.vertices.columns and (intake.options.every or intake.span)
        }
        rows = pl.DataFrame(columns).with_columns(ids)
        closed = ~file.vertices[OPEN_END].to_numpy() if OPEN_END in file.vertices.columns else True
        tables.append(VertexTable(rows, pl.DataFrame(times), at, closed))
    return tables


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
        times = clock.read(values.fill_null(0).to_numpy(), unit)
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
