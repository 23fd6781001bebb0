"""Tables out, a batch at a time: CSV, JSON, JSON Lines and Parquet."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, Any

import polars as pl
from polars.io.plugins import register_io_source

from gstar.errors import GStarError, InputError
from gstar.model import zones

FORMATS = ("csv", "json", "jsonl", "parquet")
_FORMULA = r"('*(?:\s*=|[\t\r]|\s*[-+].*[^\d.]|\s*@.*\W))"
"""A formula that already has an apostrophe gets another, so that one can always be taken off."""


def format_for(path: Path, given: str | None, known: Iterable[str] = FORMATS) -> str:
    format = (given or path.suffix[1:]).lower().replace("ndjson", "jsonl")
    if format not in known:
        raise InputError(
            f"{path} cannot be written as {format!r}. End its name with one of: {', '.join(known)}."
        )
    return format


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write, which takes the place of `path` only when whole."""
    special = path.exists() and not path.is_file()
    draft = path if special else path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        yield draft
        if not special:
            draft.replace(path)
    except OSError as error:
        raise InputError(
            f"{path} cannot be written: {error.strerror or error}. Check its folder."
        ) from None
    finally:
        if not special and draft.exists():
            draft.unlink()


def as_json_text(values: pl.Series) -> pl.Series:
    table = zones.with_iso_times(values.alias("v").to_frame())
    encoded = table.select(pl.struct("v").struct.json_encode()).to_series()
    return (
        encoded.str.strip_prefix('{"v":')
        .str.strip_suffix("}")
        .replace("null", None)
        .alias(values.name)
    )


def csv_bytes(table: pl.DataFrame, header: bool) -> bytes:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    flat = {values.name: _flat(values) for values in table}
    names = _defused(pl.Series(table.columns, dtype=pl.String))
    return (
        pl.DataFrame(dict(zip(names, flat.values(), strict=True)))
        .write_csv(include_header=header)
        .encode()
    )


def _flat(values: pl.Series) -> pl.Series:
    if values.dtype.is_nested():
        return as_json_text(values)
    if values.dtype == pl.Object:
        return _defused(pl.Series(map(repr, values), dtype=pl.String))
    if isinstance(values.dtype, pl.Datetime) and values.dtype.time_zone:
        return zones.iso_text(values, values.dtype.time_zone)
    if values.dtype in (pl.Duration, pl.Binary):
        return values.dt.to_string() if values.dtype == pl.Duration else values.bin.encode("hex")
    return (
        _defused(values.cast(pl.String))
        if values.dtype in (pl.String, pl.Categorical, pl.Enum)
        else values
    )


def _defused(text: pl.Series) -> pl.Series:
    start = f"^{_FORMULA}"
    return text.str.replace(start, "'$1") if text.str.contains(start).any() else text


def unguarded(text: pl.Series) -> pl.Series:
    """Without the apostrophes that `csv_bytes` adds."""
    return text.str.replace(f"^'{_FORMULA}", "$1") if text.str.starts_with("'").any() else text


def json_ready(table: pl.DataFrame) -> pl.DataFrame:
    return zones.with_iso_times(_without_objects(table))


def _without_objects(table: pl.DataFrame) -> pl.DataFrame:
    return table.with_columns(
        _flat(values).alias(values.name)
        for values in table
        if values.dtype in (pl.Binary, pl.Object)
    )


def write(tables: Iterator[pl.DataFrame], format: str, out: IO[bytes]) -> None:
    first = next(tables)
    if format == "parquet":
        _write_parquet(first, tables, out)
        return
    opened = False
    for index, table in enumerate(chain([first], tables)):
        if format == "csv":
            out.write(csv_bytes(table, header=not index))
        elif format == "jsonl":
            out.write(json_ready(table).write_ndjson().encode())
        elif table.height:
            out.write((b"," if opened else b"[") + json_ready(table).write_json()[1:-1].encode())
            opened = True
    if format == "json":
        out.write(b"]\n" if opened else b"[]\n")


def _write_parquet(first: pl.DataFrame, rest: Iterator[pl.DataFrame], out: IO[bytes]) -> None:
    failures: list[GStarError] = []

    def source(*_: Any) -> Iterator[pl.DataFrame]:
        try:
            yield from map(_without_objects, chain([first], rest))
        except GStarError as error:  # Polars would wrap it in one of its own
            failures.append(error)

    register_io_source(source, schema=_without_objects(first).schema).sink_parquet(out)
    if failures:
        raise failures[0]
