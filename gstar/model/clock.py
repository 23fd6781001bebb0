"""How a graph's times are held as 64-bit integers."""

from dataclasses import dataclass, replace
from datetime import timezone
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gstar.errors import InputError
from gstar.model import selectors, zones
from gstar.model.arrays import Longs
from gstar.model.events import NEVER, Events
from gstar.model.matching import sortable
from gstar.operations.types import TimeUnit

MICROSECONDS: dict[Any, float] = {"s": 10**6, "ms": 10**3, "us": 1, "ns": 1e-3}
_PLAUSIBLE = 315_532_800 * 10**6, 4_133_980_800 * 10**6  # 1980 to the end of 2100
_LARGEST = 2**62
_DAY = 86_400 * 10**6
_EXCEL_1970 = 25_569

CALENDAR_UNITS = ("years", "yyyymmdd", "excel")
"""Numbers that spell a date on the wall, and do not count from 1970: 2024, 20240105 and 45296."""
_YEARS = 1000, 2200
_SERIALS = 30_000, 60_000  # 1982 to 2064

TimeKind = Literal["dates", "ticks", "fractions"]


@dataclass(frozen=True)
class Clock:
    """A *number* is a time as people count it, and a *time* is the integer that stands for it.

    dates        microseconds since 1970; the time is the number
    ticks        whole numbers; the time is the number
    fractions    floats; the time is the float's bits, arranged so that they order alike
    """

    kind: TimeKind
    zone: str = "UTC"

    def times(self, numbers: Any) -> Longs:
        """On a clock without fractions, a fraction goes up to the next whole number."""
        numbers = np.atleast_1d(numbers)
        if self.kind == "fractions":
            return sortable(numbers + 0.0)  # adding 0.0 makes a float, and 0.0 of -0.0
        if numbers.dtype.kind == "f":
            numbers = np.ceil(numbers).clip(-_LARGEST, _LARGEST)
        return numbers.astype(np.int64, copy=False)  # type: ignore[no-any-return]

    def time(self, number: float) -> int:
        return int(self.times(number)[0])

    def numbers(self, times: Longs) -> NDArray[Any]:
        if self.kind != "fractions":
            return times
        return sortable(times.view(np.float64)).view(np.float64)  # `sortable` is its own inverse

    def number(self, time: int) -> Any:
        return self.numbers(np.array([time])).item()

    def shown(self, times: Longs) -> pl.Series:
        """As users see them. ALWAYS and NEVER are null."""
        shown = pl.Series(self.numbers(times))
        if len(absent := np.flatnonzero(np.abs(times) == NEVER)):
            shown = shown.clone().scatter(absent, None)
        return shown.cast(pl.Datetime("us", self.zone)) if self.kind == "dates" else shown

    def text(self, number: float) -> str:
        """As `parse` reads it back. In an hour that the clocks repeat, that takes an offset."""
        if self.kind != "dates":
            return str(number)
        wall = zones.wall_clock(int(number), self.zone)
        if selectors.instant(str(wall), self.zone) == int(number):
            return str(wall)
        ahead = wall - zones.wall_clock(int(number), "UTC")
        return str(wall.replace(tzinfo=timezone(ahead)))

    def parse(self, given: float | str, option: str) -> Any:
        """The number for a moment that a user names. A date stands for its first instant."""
        if self.kind == "dates":
            if (instant := selectors.instant(str(given), self.zone)) is not None:
                return instant
            raise InputError(
                f"{option} cannot be {given!r}: the times are dates. Write one such as 2024-05-01 "
                "or 2024-05-01T09:30."
            )
        for kind in (int, float):
            try:
                if abs(number := kind(str(given))) < _LARGEST:
                    return number
            except ValueError:
                continue
        raise InputError(f"{option} cannot be {given!r}: the times are plain numbers. Give one.")

    def converted(self, events: Events, source: "Clock", unit: str | None = None) -> Events:
        """Events of another clock on this one. `unit` makes dates of plain numbers."""
        if source.kind == self.kind:
            return events

        def moved(times: Longs, given: Any) -> Longs:
            given = given & (np.abs(times) != NEVER)
            result = times.copy()
            result[given] = self.read(source.numbers(times[given]), unit)
            return result

        return replace(events, time=moved(events.time, True), end=moved(events.end, events.has_end))

    def read(self, numbers: NDArray[Any], unit: str | None = None) -> Longs:
        """The times of an input's numbers, which on a clock of dates count `unit` since 1970."""
        if unit in CALENDAR_UNITS and self.kind == "dates":
            times = instants(pl.Series(numbers), unit, self.zone)
            if times.has_nulls():
                raise InputError(
                    f"The time {numbers[times.is_null().arg_max()]} is no date for "
                    f"time_unit={unit}. Correct it, or set another `time_unit`."
                )
            return times.to_numpy(writable=True)
        scale = MICROSECONDS[unit] if unit and self.kind == "dates" else 1
        if self.kind == "fractions":
            if len(rounded := numbers[numbers.astype(float).astype(numbers.dtype) != numbers]):
                raise InputError(
                    f"The time {rounded[0]} would be rounded beside times with fractions. Use "
                    "whole numbers throughout."
                )
            return self.times(numbers)
        numbers = numbers.clip(int(-_LARGEST // max(scale, 1)), int(_LARGEST // max(scale, 1)))
        scaled = numbers // round(1 / scale) if scale < 1 else numbers * scale
        return self.times(scaled.round() if scaled.dtype.kind == "f" else scaled)


def units_for(low: Any, high: Any) -> list[TimeUnit]:
    """The units that put these numbers in the years 1980 to 2100."""
    return [
        unit
        for unit, size in MICROSECONDS.items()
        if _PLAUSIBLE[0] <= low * size and high * size < _PLAUSIBLE[1]
    ]


def instants(numbers: pl.Series, unit: str, zone: str) -> pl.Series:
    """Microseconds since 1970 for numbers in a calendar unit, with null for what is no date.

    Dates as digits may stop after the month, or go on to the hour, minute or second.
    """
    if unit == "excel":
        days = numbers.cast(pl.Float64)
        days = days.set(~days.is_between(61, 2_958_466).fill_null(False), None)  # 1900-03 to 9999
        milliseconds = ((days - _EXCEL_1970) * 86_400_000).round().cast(pl.Int64)
        walls = (milliseconds * 1000).cast(pl.Datetime("us"))
    else:
        whole = numbers.cast(pl.Int64, strict=False)
        digits = whole.set((whole != numbers).fill_null(True), None).cast(pl.String)
        digits = digits.str.zfill(4) if unit == "years" else digits
        size = digits.str.len_bytes()
        fits = size.is_in([4] if unit == "years" else [6, 8, 10, 12, 14])
        rest = pl.lit("00000101000000").str.slice(size)
        full = pl.select(pl.when(fits).then(pl.lit(digits) + rest)).to_series()
        walls = full.str.to_datetime("%Y%m%d%H%M%S", time_unit="us", strict=False)
    return zones.in_utc(walls, zone).dt.epoch().alias(numbers.name)


def calendar_unit(numbers: pl.Series, step: float) -> TimeUnit | None:
    """The calendar unit that the numbers must be in, to be cut in steps of so many microseconds.

    Years or Excel's days could be seconds from some start, but then one step would hold them all.
    """
    low: Any = numbers.min()
    high: Any = numbers.max()
    if low is None:
        return None
    if step >= 28 * _DAY and _YEARS[0] <= low and high <= _YEARS[1]:
        return "years"
    if step >= _DAY and _SERIALS[0] <= low and high <= _SERIALS[1]:
        return "excel"
    some = numbers.head(1000).drop_nulls().unique()
    if not str(some.median()).startswith(("19", "20")) or (units_for(low, high) and len(some) < 3):
        return None
    are_months = high < 10**6
    if are_months and step < 28 * _DAY:
        return None
    return "yyyymmdd" if 2 * instants(some, "yyyymmdd", "UTC").count() > len(some) else None


def unit_of(low: Any, high: Any, step: float = 0) -> TimeUnit:
    """The unit of numeric times under a calendar step of so many microseconds."""
    if len(units := units_for(low, high)) == 1:
        return units[0]
    if unit := calendar_unit(pl.Series([low, high], strict=False), step):
        return unit
    remedy = (
        "If they are seconds since 1970, or from a start of their own, add `time_unit='s'`; ms, "
        "us and ns work likewise."
    )
    if _YEARS[0] <= low and high <= _YEARS[1]:
        remedy = f"If they are years, add `time_unit='years'`. {remedy}"
    elif low >= 10_000 and high <= 80_000:
        remedy = f"If they are Excel's days, add `time_unit='excel'`. {remedy}"
    raise InputError(
        f"The times run from {low} to {high}, which no unit puts in 1980-2100. {remedy} Or give "
        "`every` as a plain number of ticks."
    )
