"""The five types of attribute, and the names that attributes may not take.

An attribute has one type in all snapshots, so a write that widens it from integer to float shows
in the old ones too. That is allowed only where every integer stays equal to what it was.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from gstar.errors import InputError, LimitError, NotFoundError, suggestion

TYPES: dict[str, pl.DataType] = {
    "integer": pl.Int64(),
    "float": pl.Float64(),
    "text": pl.String(),
    "boolean": pl.Boolean(),
    "time": pl.Datetime("us", "UTC"),
}
RESERVED = frozenset(
    ["snapshot", "start", "end", "first", "last", "vertex", "src", "dst", "change"]
) | {"degree", "in_degree", "out_degree", "rank", "direction"}
MAX_ATTRIBUTES = 1000
LAYER_NAMES = ("layer", "type", "kind", "relation")


def type_name(name: str, kind: pl.DataType) -> str:
    if kind.is_integer() or (isinstance(kind, pl.Decimal) and kind.scale == 0):
        return "integer"
    if kind.is_numeric():
        return "float"
    if kind in (pl.String, pl.Categorical, pl.Enum):
        return "text"
    if kind in (pl.Date, pl.Datetime):
        return "time"
    if kind == pl.Boolean:
        return "boolean"
    raise InputError(
        f"Attribute {name!r} has the type {kind}. Convert it to one of {', '.join(TYPES)}."
    )


def check_name(name: str, known: Iterable[str]) -> None:
    """For a new attribute. SQL ignores letter case, so it could not tell `Toll` from `toll`."""
    if name.lower() in RESERVED:
        raise InputError(
            f"An attribute cannot be called {name!r}, as results use that name. Rename it."
        )
    if name == "*" or (name.startswith("^") and name.endswith("$")):
        raise InputError(
            f"An attribute cannot be called {name!r}, which Polars reads as a pattern. Rename it."
        )
    for count, other in enumerate(known, 1):
        if other.lower() == name.lower():
            raise InputError(
                f"The attributes {other!r} and {name!r} differ only in case. Spell them alike, "
                "or rename one."
            )
        if count == MAX_ATTRIBUTES:
            raise LimitError(
                f"A graph has at most {MAX_ATTRIBUTES} attributes; {name!r} is one more."
            )


def conform(
    values: pl.Series, schema: dict[str, str], held: Callable[[], Iterable[pl.Series]]
) -> pl.Series:
    """The values in their stored type. `schema` learns a new attribute, or a wider type.

    `held` gives the values that the attribute has so far, which a wider type must not round.
    """
    name, stored = values.name, schema.get(values.name)
    if stored is None:
        check_name(name, schema)
    if values.dtype.is_float() and stored != "float":
        numbers = values.fill_nan(None)
        if stored is not None or numbers.null_count() == len(numbers):
            values = numbers
    if values.null_count() == len(values):
        return pl.Series(name, dtype=TYPES[stored] if stored else pl.Null).extend_constant(
            None, len(values)
        )
    given = type_name(name, values.dtype)
    stored = stored or given
    if (given, stored) == ("integer", "float"):
        refuse_rounding([values], "The attribute holds floats")
    elif (given, stored) == ("float", "integer"):
        if len(fractions := _not_integers(values)):
            refuse_rounding(held(), f"{fractions[0]} would make the attribute hold floats")
            stored = "float"
    elif (given, stored) == ("text", "time"):
        times = values.str.to_datetime("%+", time_unit="us", time_zone="UTC", strict=False)
        if times.null_count() > values.null_count():
            raise _misfit(values.filter(times.is_null()), stored)
        values = times
    elif given != stored:
        raise _misfit(values, stored)
    converted = values.cast(TYPES[stored], strict=False)
    if converted.null_count() > values.null_count():
        example = values.filter(converted.is_null()).drop_nulls()[0]
        raise InputError(f"Attribute {name!r} cannot hold {example}: integers have 64 bits.")
    schema[name] = stored
    return converted


def _misfit(values: pl.Series, stored: str) -> InputError:
    return InputError(
        f"Attribute {values.name!r} holds {stored} values, so it cannot be "
        f"{values.drop_nulls()[0]!r}."
    )


def _not_integers(floats: pl.Series) -> pl.Series:
    """From 2**53 on every float is whole, and may be an integer that was rounded."""
    floats = floats.cast(pl.Float64)
    return floats.filter((floats != floats.floor()) | (floats.abs() >= 2.0**53))


def rounded_by_floats(integers: pl.Series) -> pl.Series:
    """Those that no float equals."""
    as_floats = integers.cast(pl.Float64).cast(pl.Int128, strict=False)
    return integers.filter(as_floats.ne_missing(integers.cast(pl.Int128, strict=False)))


def refuse_rounding(columns: Iterable[pl.Series], cause: str) -> None:
    """Raises if one of these columns has an integer that would change by becoming a float."""
    for values in columns:
        if type_name(values.name, values.dtype) == "integer" and len(
            rounded := rounded_by_floats(values)
        ):
            raise InputError(
                f"Attribute {values.name!r} cannot mix floats with the integer {rounded[0]}. "
                f"{cause}, which would round that integer. Keep them in separate attributes."
            )


def mixed_numbers(name: str, values: Sequence[Any]) -> pl.Series:
    """Python integers, floats and None as one column. NaN among integers is a missing value."""
    are_floats = [isinstance(value, float | np.floating) for value in values]
    pairs = list(zip(values, are_floats, strict=True))
    integers = pl.Series(name, [None if f or v is None else int(v) for v, f in pairs], pl.Int128)
    floats = pl.Series(name, [float(v) if f else None for v, f in pairs], pl.Float64)
    numbers = floats.fill_nan(None)
    if numbers.null_count() == len(numbers) and integers.null_count() < len(integers):
        return _narrowed(integers)
    if len(rounded_by_floats(integers)):
        if len(fractions := _not_integers(numbers)):
            refuse_rounding([integers], f"{fractions[0]} would make the attribute hold floats")
        return _narrowed(integers.fill_null(numbers.cast(pl.Int128)))
    return floats.fill_null(integers.cast(pl.Float64))


def _narrowed(integers: pl.Series) -> pl.Series:
    return conform(integers, {integers.name: "integer"}, list)


def stacked(tables: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """The rows of tables whose columns and types may differ, with no integer rounded."""
    table = pl.concat(tables, how="diagonal_relaxed")
    for name in table.select(pl.selectors.float()).columns:
        pieces = [one[name] for one in tables if name in one.columns]
        integers = [piece for piece in pieces if piece.dtype.is_integer()]
        refuse_rounding(integers, "Other rows of the input have floats there")
    return table


def layer_among(names: Iterable[str]) -> str | None:
    """The attribute that has a usual name for telling kinds of edge apart."""
    found = {name.strip().lower(): name for name in names}
    return next((found[usual] for usual in LAYER_NAMES if usual in found), None)


def require(name: str, known: Mapping[str, object], kind: str) -> None:
    if name not in known:
        hint = suggestion(name, known) or f" It has: {', '.join(known) or 'none'}."
        raise NotFoundError(f"The graph has no {kind} attribute {name!r}.{hint}")
