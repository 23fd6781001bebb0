"""Times from text, from date columns and from file names."""

import functools
import re
from contextlib import suppress
from datetime import datetime
from itertools import product
from typing import Any

import polars as pl

from gstar.errors import InputError
from gstar.model.zones import in_utc

_DATES = (
    *(
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%Y.%m.%d",
        "%d %b %Y",
        "%d %B %Y",
        "%d-%b-%Y",
        "%b %d, %Y",
        "%B %d, %Y",
    ),
    *("%b %d %Y", "%B %d %Y", "%a, %d %b %Y", "%A, %B %d, %Y", "%Y%m%d"),
)
_CLOCKS = (
    *("T%H:%M:%SZ", "T%H:%M:%S", " %H:%M:%S"),  # first, since fixed widths parse six times faster
    "T%H:%M:%S%.f",
    " %H:%M:%S%.f",
    "T%H:%M",
    " %H:%M",
    " %I:%M:%S %p",
    " %I:%M %p",
    "T%H%M%S",
)
_OFFSETS = ("", "%#z", " %#z")
_YEAR_LAST = r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4})"
_LONG_ISO = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d.")
_MAX_SPELLINGS = 12


def date_in(name: str) -> datetime | None:
    for found in re.finditer(r"(?<!\d)((?:19|20)\d\d)([-_.]?)(\d\d)\2(\d\d)(?!\d)", name):
        with suppress(ValueError):
            return datetime(int(found[1]), int(found[3]), int(found[4]))
    return None


class Dates:
    """Reads one column of dates, in as many spellings as it holds."""

    def __init__(self, given: str | None, zone: str) -> None:
        self._given, self._zone = given, zone
        self.day_first: bool | None = None

    def read(self, cells: pl.Series, place: str) -> pl.Series:
        """UTC datetimes, with null for what is not one."""
        if cells.dtype in (pl.Date, pl.Datetime):
            return in_utc(cells, self._zone)
        cells = cells.cast(pl.String)
        if self._given:
            try:
                return self._parsed(cells, self._given)
            except pl.exceptions.PolarsError as error:
                raise InputError(
                    f"time_format cannot be {self._given!r}: {str(error).splitlines()[0]}."
                ) from None
        times = pl.Series(cells.name, dtype=pl.Datetime("us", "UTC")).extend_constant(
            None, len(cells)
        )
        left = cells.is_not_null().arg_true()
        for attempt in range(_MAX_SPELLINGS):
            if not len(left):
                break
            text = cells if len(left) == len(cells) else cells.gather(left)
            if attempt or not re.fullmatch(r"\d{4}-[-\d:T.+Z ]+", text[0]):
                text = self._year_first(text.str.replace(r" ?(UTC|GMT)$", "Z"), place)
            spelling = _spelling_of(text[0])
            long = _LONG_ISO.match(text[0]) and re.search("%H:%M:%S ?%", spelling)
            found = (self._in_two if long else self._parsed)(text, spelling)
            found = found.set(~text.str.contains(r"\d{4}"), None)
            times = found if len(left) == len(cells) else times.scatter(left, found)
            left = left.filter(found.is_null() & (text != text[0]))
        return times

    def _parsed(self, text: pl.Series, spelling: str) -> pl.Series:
        times = text.str.to_datetime(spelling, time_unit="us", strict=False, cache=False)
        return in_utc(times, "UTC" if spelling.endswith("%SZ") else self._zone)

    def _in_two(self, text: pl.Series, spelling: str) -> pl.Series:
        """Whole seconds on Polars' fast path; then each distinct fraction and offset, once."""
        options: dict[str, Any] = {"time_unit": "us", "strict": False}
        seconds = text.str.head(19).str.to_datetime(spelling[:17], cache=False, **options)
        rest = ("1970-01-01" + spelling[8] + "00:00:00") + text.str.slice(19)
        shift = rest.str.to_datetime(spelling, **options).dt.epoch().cast(pl.Duration("us"))
        return in_utc(seconds + shift, "UTC" if spelling.endswith("z") else self._zone)

    def _year_first(self, text: pl.Series, place: str) -> pl.Series:
        parts = text.str.extract_groups(_YEAR_LAST).struct.unnest().drop_nulls().cast(pl.Int32)
        if not parts.height:
            return text
        if self.day_first is None:
            first_is_day, second_is_day = ((parts[:, at] > 12).any() for at in (0, 1))
            if first_is_day == second_is_day and (parts[:, 0] != parts[:, 1]).any():
                raise InputError(
                    f"In {place}, dates such as {text.filter(text.str.contains(_YEAR_LAST))[0]!r} "
                    "could have the day or the month first. Say which with `time_format`, such "
                    "as %d/%m/%Y or %m/%d/%Y."
                )
            self.day_first = first_is_day if first_is_day != second_is_day else None
        return text.str.replace(_YEAR_LAST, "$3-$2-$1" if self.day_first else "$3-$1-$2")


def _spelling_of(text: str) -> str:
    """Times that differ only in their digits share one search, unless they name a weekday."""
    return _search(re.sub("[0-9]", "1", text)) or _search(text) or _DATES[0]


@functools.lru_cache(256)
def _search(text: str) -> str | None:
    one = pl.Series([text])
    for day, clock, offset in product(_DATES, ("", *_CLOCKS), _OFFSETS):
        fits = (":" in clock) == (":" in text) and (clock or not offset)
        if fits and not one.str.to_datetime(day + clock + offset, strict=False).has_nulls():
            return day + clock + offset
    return None
