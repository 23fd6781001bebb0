"""Applies a Polars expression to rows: in the caller's process, or as the sandbox's tenant."""

import functools
from collections.abc import Iterator

import polars as pl

from gstar.errors import InputError
from gstar.query.sandbox import child


class UnusableError(InputError):
    """Says why a condition cannot be used."""


@functools.lru_cache(8)  # Polars takes seconds over a long chain of ORs
def parsed(sql: str) -> pl.Expr:
    try:
        return pl.sql_expr(sql)
    except pl.exceptions.PolarsError as error:
        raise UnusableError(str(error)) from None


def columns_of(condition: pl.Expr) -> list[str]:
    return list(dict.fromkeys(condition.meta.root_names()))


def verdicts(condition: pl.Expr, rows: pl.DataFrame) -> pl.Series:
    """Null counts as false."""
    try:
        if not condition.meta.is_row_separable(schema=rows.schema):
            raise UnusableError("it must judge each row by itself, without aggregates")
        verdict = rows.with_columns(condition.alias(""))[""]
    except pl.exceptions.PolarsError as error:
        raise UnusableError(str(error)) from None
    if verdict.dtype not in (pl.Boolean, pl.Null):
        raise UnusableError(f"it gives {verdict.dtype}, not true or false")
    return verdict.cast(pl.Boolean).fill_null(False)


class Judge:
    def __init__(self, sql: str) -> None:
        self._condition = parsed(sql)

    def columns(self) -> list[str]:
        return columns_of(self._condition)

    def verdicts(self, feed: int) -> Iterator[pl.Series]:
        return (verdicts(self._condition, rows) for rows in child.fed(feed))

    def close(self) -> None:
        del self._condition
