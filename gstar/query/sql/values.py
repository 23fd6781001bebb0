"""DuckDB's results as values that Polars, Python and every output format can hold."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import polars as pl

from gstar.errors import LimitError

BATCH_BYTES, ROW_BYTES = 8 << 20, 64 << 20

_WHOLE = {"tinyint", "smallint", "integer", "bigint"}
_AS_THEY_ARE = {"boolean", "float", "double", "varchar", *_WHOLE, *(f"u{id}" for id in _WHOLE)}
_YEARS = "BETWEEN '0001-01-02' AND '9999-12-30 23:59:59.999999'"
"""Python's, less a day at each end, for time zones."""


def projection(names: list[str], types: list[Any], repeats: bool) -> str | None:
    """The SELECT list that converts the columns, unless none needs it and no name repeats."""
    columns = [f"#{at}" for at in range(1, len(names) + 1)]
    converted = list(map(_converted, columns, types, names))
    if converted == columns and not repeats:
        return None
    return ", ".join(f"{value} AS _{at}" for at, value in enumerate(converted))


def _text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _fields(kind: Any) -> dict[str, Any]:
    """The fields of a tuple are named by their places."""
    return {name or f"v{at}": child for at, (name, child) in enumerate(kind.children, 1)}


def _converted(value: str, kind: Any, column: str, depth: int = 0) -> str:
    def checked(test: str, result: str, problem: str, remedy: str = "VARCHAR") -> str:
        before, after = f"The column {column} holds ", f", which {problem}. Cast it to {remedy}."
        refusal = f"error({_text(before)} || {value}::VARCHAR || {_text(after)})"
        return f"CASE WHEN NOT ({test}) THEN {refusal} ELSE {result} END"

    def inner(part: str, child: Any) -> str:
        return _converted(part, child, column, depth + 1)

    item = f"_item{depth}"
    match kind.id:
        case id if id in _AS_THEY_ARE:
            return value
        case "null":
            return f"{value}::INTEGER"
        case "blob":
            return f"lower(hex({value}))" if depth else value
        case "decimal" if dict(kind.children)["scale"]:
            return f"{value}::DOUBLE"
        case "decimal" | "hugeint" | "uhugeint" | "bignum":
            digits = f"{value}::VARCHAR" if kind.id == "bignum" else value
            fits = f"{value} IS NULL OR TRY_CAST({digits} AS BIGINT) IS NOT NULL"
            return checked(fits, f"{digits}::BIGINT", "is past 64 bits", "DOUBLE or VARCHAR")
        case "timestamp_ns" | "timestamptz_ns":
            return checked(f"{value}::VARCHAR NOT LIKE '%infinity'", value, "is not a time")
        case "date" | "timestamp" | "timestamp_s" | "timestamp_ms" | "timestamp with time zone":
            return checked(f"{value} {_YEARS}", value, "is outside the years 1 to 9999")
        case "time" | "time_ns":
            return checked(f"{value} < '24:00:00'", value, "is not a time of day")
        case "interval":
            micros = f"epoch_us({value})"  # a month counts as 30 days
            return checked(f"abs(epoch({value})) < 9e12", micros, "is too long")
        case "list" | "array":
            each = inner(item, kind.children[0][1])
            return value if each == item else f"list_transform({value}, lambda {item}: {each})"
        case "map":
            key, mapped = (inner(f"{item}.{name}", child) for name, child in kind.children)
            entry = f"{{'key': {key}, 'value': {mapped}}}"
            return f"list_transform(map_entries({value}), lambda {item}: {entry})"
        case "struct" | "tuple" if kind.children:
            fields = ", ".join(
                f"{_text(name)}: {inner(f'struct_extract_at({value}, {at})', child)}"
                for at, (name, child) in enumerate(_fields(kind).items(), 1)
            )
            return f"CASE WHEN {value} IS NOT NULL THEN {{{fields}}} END"
    return f"{value}::VARCHAR"


def with_durations(converted: Any, kind: Any) -> Any:
    """The Polars type of a converted column, with durations where DuckDB had intervals."""
    if kind.id == "interval":
        return pl.Duration("us")
    if "INTERVAL" not in str(kind):
        return converted
    if isinstance(converted, pl.List):
        return pl.List(
            with_durations(converted.inner, kind if kind.id == "map" else kind.children[0][1])
        )
    if isinstance(converted, pl.Struct):
        pairs = zip(converted.fields, kind.children, strict=True)
        return pl.Struct({f.name: with_durations(f.dtype, child) for f, (_, child) in pairs})
    return converted


def batches(table: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Pieces small enough for the caller to hold and encode."""
    size = sum(map(_size, table))
    if size <= BATCH_BYTES or (table.height == 1 and size <= ROW_BYTES):
        yield table
    elif table.height == 1:
        raise LimitError(
            f"A row of a result has at most {ROW_BYTES >> 20} MiB, not {size >> 20:,}. Return "
            "long lists as rows, with unnest."
        )
    else:
        pieces = min(table.height, size // BATCH_BYTES + 1)
        for start, stop in pairwise(table.height * at // pieces for at in range(pieces + 1)):
            yield from batches(table[start:stop])


def _size(values: pl.Series) -> int:
    """Every value counts for at least 8 bytes, since a bit grows to that when it is shown."""
    own = 8 * len(values)
    if values.dtype in (pl.List, pl.Array):
        return own + _size(values.explode(empty_as_null=False, keep_nulls=False))
    if values.dtype == pl.Struct:
        fields = values.struct.unnest()
        return own + sum(_size(field) + len(field.name) * len(field) for field in fields)
    if values.dtype in (pl.String, pl.Binary):
        return own + int(values.cast(pl.Binary).bin.size().cast(pl.Int64).sum())
    return own
