"""The first pass of a load: rows are checked and set aside as events, before the store is touched.

An event has src and dst (places in its frame's list of ids) and `file`, and may have weight, time,
end and action (its shape). Attributes wait as they came, since their types depend on every
row.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from gstar.errors import InputError
from gstar.formats import headers
from gstar.formats.parsed import EXTRA, LINE, OPEN_END, Parsed
from gstar.loading import mapping
from gstar.loading.numbers import Numbers
from gstar.loading.spool import Spool
from gstar.loading.times import Dates, date_in
from gstar.model.arrays import Ints
from gstar.model.events import ADD, INSTANT, REMOVE
from gstar.model.ids import joined
from gstar.model.updates import id_column
from gstar.operations.loading import LoadOptions

_ADDS = ("add", "added", "insert", "create", "a", "+", "1", "+1")
_REMOVES = ("remove", "removed", "delete", "deleted", "del", "d", "r", "-", "-1", "0")
_TIMES = ("time", "end")
_SHAPES = dict.fromkeys(_ADDS, ADD) | dict.fromkeys(_REMOVES, REMOVE) | {"event": INSTANT}
_WANTED = {
    "src": "an id",
    "dst": "an id",
    "weight": "a finite number",
    "time": "a time like the others (see `time_format`)",
    "end": "a time at or after the start",
    "action": "add, remove or event",
}


@dataclass
class File:
    name: str
    stem: str | None
    date: datetime | None
    digest: str = ""
    rows: int = 0
    earliest: tuple[Any, str] | None = None
    """Its lowest time, and where that is."""
    vertices: pl.DataFrame | None = None


@dataclass
class Intake:
    options: LoadOptions
    spool: Spool
    files: list[File] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    roles: dict[str, str] = field(default_factory=dict)
    format: str = ""
    directed: bool | None = None
    separator: str | None = None
    closed_end: bool = False
    rows: int = 0
    skipped: int = 0
    span: tuple[Any, Any] | None = None
    """The lowest and highest time, as numbers."""
    fractional: bool = False
    """Whether a time or an end is not a whole number."""
    copies: list[str] = field(default_factory=list)
    """The attributes that repeat the times."""
    dates: bool | None = None
    """Whether times are dates, held as microseconds, and not plain numbers."""
    attributes: list[pl.DataFrame] = field(default_factory=list)
    head: pl.DataFrame | None = None
    _ids: list[pl.Series] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.zone = self.options.tz or "UTC"
        self.calendar = Dates(self.options.time_format, self.zone)

    def ids(self) -> pl.Series:
        self._ids = [joined(self._ids).unique()]
        return self._ids[0]

    def frames(self) -> Iterator[tuple[pl.Series, pl.DataFrame]]:
        for ids, table in zip(self.spool.take("ids"), self.spool.take("events"), strict=True):
            yield ids.to_series(), table

    def read(self, name: str, stem: str | None, parsed: Parsed, usual: dict[str, str]) -> File:
        """`usual` holds the options that chose the columns in earlier loads."""
        file = File(name, stem, date_in(stem or ""), vertices=parsed.vertices)
        self.files.append(file)
        if (
            None not in (self.directed, parsed.directed)
            and self.directed != parsed.directed
            and self.options.directed is None
        ):
            raise InputError(
                f"{name} and {self.files[0].name} differ in direction. Set `directed`."
            )
        self.directed = self.directed if parsed.directed is None else parsed.directed
        self.format, self.separator = self.format or parsed.format, parsed.separator
        self.closed_end |= parsed.closed_end
        self.notes += [note for note in parsed.notes if note not in self.notes]
        frames = (frame for frame in parsed.frames if frame.height)
        if (first := next(frames, None)) is not None:
            options = self._with(usual, parsed)
            chosen = mapping.decide(name, parsed, first, options, file.date is not None)
            if self.options.every is None:
                self._keep_times(chosen, first)
            self._check_alike(name, chosen.roles)
            numbers = {role: Numbers(options.decimal, parsed.separator) for role in _WANTED}
            for frame in chain([first], frames):
                self._add(file, parsed, chosen, frame, numbers)
        return file

    def _keep_times(self, chosen: mapping.Mapping, frame: pl.DataFrame) -> None:
        """Without `every`, a column that is only named like an end stays a plain attribute."""
        roles = chosen.roles
        if "end" in roles:
            trial = Intake(self.options, self.spool)
            try:
                time, end = (
                    trial.times(frame[roles[role]], Numbers(None, None), "") for role in _TIMES
                )
                fits = end.null_count() == frame[roles["end"]].null_count() and (end >= time).all()
            except InputError:
                fits = False
            if not fits:
                del roles["end"]
        columns = [roles.get(role) for role in _TIMES]
        self.copies += [name for name, column in chosen.attributes.items() if column in columns]

    def _with(self, usual: dict[str, Any], parsed: Parsed) -> LoadOptions:
        """The options, with the earlier loads' choices of column where these fit and none is
        given.
        """
        options, names = self.options, {name.lower().strip() for name in parsed.names}
        if options.columns or (
            "columns" in usual and any(getattr(options, r) for r in mapping.ROLES)
        ):
            return options
        fitting = {o: v for o, v in usual.items() if o == "columns" or v.lower().strip() in names}
        return replace(options, **{o: v for o, v in fitting.items() if not getattr(options, o)})

    def _check_alike(self, name: str, roles: dict[str, str]) -> None:
        free = {"end", "action" if self.options.every else "weight"}
        differing = (roles.keys() ^ self.roles.keys()) - free
        if self.roles and differing:
            raise InputError(
                f"{name} and {self.files[0].name} differ: only one has a column for the "
                f"{min(differing)}. Give the files the same columns."
            )
        self.roles = roles | self.roles

    def _add(
        self,
        file: File,
        parsed: Parsed,
        chosen: mapping.Mapping,
        frame: pl.DataFrame,
        numbers: dict[str, Numbers],
    ) -> None:
        self.rows += frame.height
        values = {
            role: self._values(
                role, frame[column], numbers[role], f"column {column} of {file.name}"
            )
            for role, column in chosen.roles.items()
        }
        if self.options.every is not None and "time" not in values:
            values["time"] = self.times(
                pl.Series([file.date]), numbers["time"], file.name
            ).new_from_index(0, frame.height)
        if parsed.closed_end and "time" in values and values["time"].count():
            # Without a start, an edge has always been there.
            values["time"] = values["time"].fill_null(values["time"].min())
        if OPEN_END in frame.columns:
            values[OPEN_END] = frame[OPEN_END]
        table = pl.DataFrame(values)
        if (bad := self._bad_rows(file, parsed, chosen, frame, table)) is not None:
            self.skipped += int(bad.sum())
            table, frame = table.filter(~bad), frame.filter(~bad)
        if not table.height:
            return
        file.rows += table.height
        if "time" in table.columns:
            self._note_span(
                file, table, f"{parsed.unit} {frame[LINE][table['time'].arg_min() or 0]}"
            )
        attributes = pl.DataFrame({name: frame[c] for name, c in chosen.attributes.items()})
        self.attributes.append(
            attributes if attributes.width else pl.DataFrame(height=frame.height)
        )
        if self.head is None:
            self.head = table.head(10)
        ids, places = _numbered(joined([table["src"], table["dst"]]))
        src, dst = places.reshape(2, -1)
        self.spool.put("ids", ids.to_frame())
        self.spool.put(
            "events",
            table.with_columns(src=src, dst=dst, file=pl.lit(len(self.files) - 1, pl.Int32)),
        )
        self._ids.append(ids)
        if sum(map(len, self._ids)) > 3 * len(self._ids[0]) + (1 << 20):
            self.ids()

    def _values(self, role: str, cells: pl.Series, numbers: Numbers, place: str) -> pl.Series:
        if role in ("src", "dst"):
            return id_column(cells.replace("", None) if cells.dtype == pl.String else cells, place)
        if cells.dtype.is_nested() or cells.dtype == pl.Binary:
            raise InputError(
                f"The {place} holds {cells.dtype} values, but each must be {_WANTED[role]}."
            )
        if role == "action":
            words = cells.cast(pl.String).str.to_lowercase()
            return words.replace_strict(_SHAPES, default=None, return_dtype=pl.Int8)
        if role == "weight":
            return _finite(numbers.read(cells, place))
        return self.times(cells, numbers, place)

    def times(self, cells: pl.Series, numbers: Numbers, place: str) -> pl.Series:
        some = cells.drop_nulls().head(20)
        if not len(some):
            return cells.cast(pl.Int64)
        numeric = some.dtype.is_numeric() or (
            some.dtype == pl.String and 2 * sum(map(_is_number, some)) >= len(some)
        )
        dates = bool(self.options.time_format) or not numeric
        if self.dates not in (None, dates):
            raise InputError(
                f"{place} has times such as {some[0]!r}, unlike those before it. Write all in one "
                "way."
            )
        self.dates = dates
        if dates:
            return self.calendar.read(cells, place).dt.epoch()
        times = _finite(numbers.read(cells, place))
        self.fractional |= times.dtype.is_float() and bool((times != times.floor()).any())
        return times

    def _note_span(self, file: File, table: pl.DataFrame, where: str) -> None:
        low: Any = table["time"].min()
        high: Any = table["time"].max()
        self.span = (min(low, self.span[0]), max(high, self.span[1])) if self.span else (low, high)
        file.earliest = min((low, where), file.earliest or (low, where))

    def _bad_rows(
        self,
        file: File,
        parsed: Parsed,
        chosen: mapping.Mapping,
        frame: pl.DataFrame,
        table: pl.DataFrame,
    ) -> pl.Series | None:
        faults = {
            r: table[r].is_null() for r in chosen.roles if r != "end" and table[r].has_nulls()
        }
        if "weight" in faults and "action" in table.columns:
            faults["weight"] &= table["action"].ne_missing(REMOVE)
        if "end" in table.columns:
            unread = table["end"].is_null() & frame[chosen.roles["end"]].is_not_null()
            faults["end"] = unread | (table["end"] < table["time"]).fill_null(False)
        if (
            EXTRA in frame.columns
            and frame[EXTRA].null_count() < frame.height
            and not self.options.columns
        ):
            faults[EXTRA] = frame[EXTRA].is_not_null()
        bad = pl.select(
            pl.any_horizontal(False, *(fault.alias(r) for r, fault in faults.items()))
        ).to_series()
        if not bad.any():
            return None
        row = bad.arg_max() or 0
        role = next(role for role in (EXTRA, *_WANTED) if role in faults and faults[role][row])
        if role == EXTRA:
            cause = (
                f"column {len(parsed.names) + 1}: {frame[EXTRA][row]!r} is beyond the "
                f"{len(parsed.names)} columns of the other rows"
            )
        else:
            cell, column = frame[chosen.roles[role]][row], chosen.roles[role]
            found = "it is empty, but must be" if cell is None else f"{cell!r} is not"
            cause = f"column {column}{f' ({role})' * (column != role)}: {found} {_WANTED[role]}"
        message = f"{file.name}, {parsed.unit} {frame[LINE][row]}, {cause}."
        if not self.options.skip_bad_rows:
            hint = (
                "`skip_rows` for a title"
                if self.rows == frame.height and not row
                else "`skip_bad_rows`"
            )
            raise InputError(f"{message} Nothing was stored. Correct the row, or use {hint}.")
        if not self.skipped:
            self.notes.append(f"The first row skipped: {message}")
        return bad


def _is_number(cell: str) -> bool:
    return bool(headers.NUMBER.fullmatch(cell)) and cell.count(".") < 2


def _finite(numbers: pl.Series) -> pl.Series:
    return numbers.set(~numbers.is_finite(), None) if numbers.dtype.is_float() else numbers


def _numbered(ids: pl.Series) -> tuple[pl.Series, Ints]:
    """The distinct ids, and the place of each id among them."""
    if ids.dtype == pl.Int64:
        values = ids.to_numpy()
        low, high = int(values.min()), int(values.max())
        if high - low < 16 * len(values):
            values, used = values - low, np.zeros(high - low + 1, np.bool_)
            used[values] = True
            return pl.Series("vertex", np.flatnonzero(used) + low), (
                np.cumsum(used, dtype=np.int32) - 1
            )[values]
    distinct = ids.unique()
    places = ids.replace_strict(distinct, pl.int_range(len(distinct), dtype=pl.Int32, eager=True))
    return distinct, places.to_numpy()
