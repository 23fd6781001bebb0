"""The ids in a table's cells, so that one vertex has one id and two vertices have two."""

import copy
import re
from collections.abc import Callable

import polars as pl

from gstar.formats import names
from gstar.loading.numbers import MISSING
from gstar.loading.sample import Sample, offer
from gstar.model.ids import Ids, Sides, plain_integers

_FLOAT = r"-?(?:(?:0|[1-9]\d*)\.0+|\d(?:\.\d+)?e\+\d\d|\d(?:\.\d{1,3})?E\+\d\d)"
"""As pandas, R and NumPy write whole numbers. A spreadsheet's 1.23457E+11 has lost its digits."""
_WHOLE = re.compile(rf"-?\d+|{_FLOAT}")


class FloatIds:
    """Reads 2.0 and 1e+05 as integers, unless they stand among other text, as 1.0 does by 1.1.

    The first rows that have such an id settle it for the load. `known` gives the graph's ids.
    """

    def __init__(self, known: Callable[[], Ids] | None = None) -> None:
        self._known = known
        self._are_integers: bool | None = None

    @property
    def is_settled(self) -> bool:
        return self._are_integers is not None

    def another(self) -> "FloatIds":
        """For a table of the same ids, which settles nothing for the load."""
        return copy.copy(self)

    def read(self, columns: list[pl.Series]) -> list[pl.Series]:
        if self._are_integers is None:
            self._are_integers = self._judge([ids for ids in columns if ids.dtype == pl.String])
        if not self._are_integers:
            return columns
        return [_as_integers(ids) if ids.dtype == pl.String else ids for ids in columns]

    def _judge(self, columns: list[pl.Series]) -> bool | None:
        if not any(_starts_with_numbers(ids) for ids in columns):
            return None
        floats = [ids.filter(ids.str.contains(f"^{_FLOAT}$")) for ids in columns]
        if not any(map(len, floats)):
            return None
        for ids, found in zip(columns, floats, strict=True):
            present = ids.filter(~ids.is_in(MISSING))
            is_text = plain_integers(_as_integers(present)).has_nulls()
            if is_text and (len(found) or ids.str.contains(r"^-?\d+\.\d+$").any()):
                return False
        return not (self._known and (self._known().find(pl.concat(floats)) >= 0).any())


def _starts_with_numbers(ids: pl.Series) -> bool:
    """Spares a search through columns of names."""
    return all(not id or id in MISSING or _WHOLE.fullmatch(id) for id in ids.head(3).to_list())


def _as_integers(ids: pl.Series) -> pl.Series:
    """Still as text. Cutting off the zeros keeps digits that a float would round."""
    ids = ids.str.replace(r"^(-?(?:0|[1-9]\d*))\.0+$", "$1")
    if not (is_float := ids.str.contains(f"^{_FLOAT}$")).any():
        return ids
    number = ids.cast(pl.Float64, strict=False)
    is_whole = is_float & (number == number.floor()) & (number.abs() < 2**53)
    whole = number.cast(pl.Int64, strict=False).cast(pl.String)
    return whole.zip_with(is_whole.fill_null(False), ids).alias(ids.name)


def trimmed(cells: pl.Series) -> pl.Series:
    is_text = cells.dtype in (pl.String, pl.Categorical, pl.Enum)
    return given(cells.cast(pl.String).str.strip_chars()) if is_text else cells


def given(cells: pl.Series) -> pl.Series:
    """With null for empty text."""
    is_empty = cells.dtype == pl.String and (cells == "").any()
    return cells.replace("", None) if is_empty else cells


def side_name(column: str) -> str:
    """Of userId: user. Empty if the name says only which end it is."""
    words = [word for word in names.words(column) if word != "id" and not word.isdigit()]
    words = [word for word in words if not names.side_of(word)]
    name = "_".join(words)
    return names.plain(name) if names.kind_of(name) and len(words) == 1 else name


def sides_for(src: str, dst: str) -> Sides:
    """Named after the columns, where these tell the two apart."""
    first, second = side_name(src), side_name(dst)
    are_nouns = min(len(first), len(second)) > 1 and first != second
    return (first, second) if are_nouns else ("left", "right")


def on_side(ids: pl.Series, side: str) -> pl.Series:
    """Ids that have the side's prefix already, as the graph shows them, stay as they are."""
    prefixed = (f"{side}:" + ids.cast(pl.String)).alias(ids.name)
    if ids.dtype != pl.String:
        return prefixed
    return ids.zip_with(ids.str.starts_with(f"{side}:").fill_null(True), prefixed)


class SharedNumbers:
    """Refuses a number that is in two columns whose names suggest two kinds of vertex."""

    def __init__(self, sample: Sample, src: str, dst: str) -> None:
        self._sample = sample
        self._columns = src, dst
        self._seen = [pl.Series(dtype=pl.Int64)] * 2

    def check(self, src: pl.Series, dst: pl.Series) -> None:
        self._seen = [
            pl.concat([seen, plain_integers(ids).drop_nulls()]).unique()
            for seen, ids in zip(self._seen, (src, dst), strict=True)
        ]
        shared = self._seen[0].filter(self._seen[0].is_in(self._seen[1].implode()))
        if len(shared):
            number = str(shared.min())
            first, second = (f"{side}:{number}" for side in sides_for(*self._columns))
            raise self._sample.refusal(
                f"In {self._sample.place}, {' and '.join(self._columns)} look like two kinds of "
                f"vertex, and both have the id {number}. Add {offer(bipartite=True)} to keep "
                f"{first} and {second} apart, or {offer(bipartite=False)} if they are one vertex."
            )
