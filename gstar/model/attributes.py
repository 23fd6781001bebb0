"""The five types of attribute, and the names that attributes may not take."""

from collections.abc import Mapping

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


def type_name(name: str, kind: pl.DataType) -> str:
    if kind.is_integer():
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


def conform(values: pl.Series, schema: dict[str, str]) -> pl.Series:
    """The values in their stored type. `schema` learns a new attribute, or a wider type."""
    name = values.name
    if name.lower() in RESERVED:
        raise InputError(f"An attribute cannot be called {name!r}, as results use that name.")
    if values.null_count() == len(values):
        return values.cast(TYPES[schema[name]] if name in schema else pl.Null)
    given = type_name(name, values.dtype)
    stored = schema.setdefault(name, given)
    if len(schema) > MAX_ATTRIBUTES:
        raise LimitError(f"A graph has at most {MAX_ATTRIBUTES} attributes; {name!r} is one more.")
    if {given, stored} == {"integer", "float"}:
        stored = schema[name] = "float"
    elif (given, stored) == ("text", "time"):
        times = values.str.to_datetime("%+", time_unit="us", time_zone="UTC", strict=False)
        values, given = (
            (times, "time") if times.null_count() == values.null_count() else (values, given)
        )
    if given != stored and (given, stored) != ("integer", "float"):
        example = values.drop_nulls()[0]
        raise InputError(f"Attribute {name!r} holds {stored} values, so it cannot be {example!r}.")
    converted = values.cast(TYPES[stored], strict=False)
    if converted.null_count() > values.null_count():
        example = values.filter(converted.is_null()).drop_nulls()[0]
        raise InputError(f"Attribute {name!r} cannot hold {example}: integers have 64 bits.")
    return converted


def require(name: str, known: Mapping[str, object], kind: str) -> None:
    if name not in known:
        hint = suggestion(name, known) or f" It has: {', '.join(known) or 'none'}."
        raise NotFoundError(f"The graph has no {kind} attribute {name!r}.{hint}")
