"""Conditions on edges and vertices, given as Polars expressions or as SQL text."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from gstar.errors import InputError, LimitError
from gstar.model.arrays import Flags
from gstar.model.attributes import require

MAX_LENGTH = 100_000


class Condition:
    def __init__(self, given: Any, kind: str, known: Mapping[str, object]) -> None:
        self._given, self._kind = given, kind
        self._expression = self._parsed(given) if isinstance(given, str) else given
        if not isinstance(self._expression, pl.Expr):
            raise self._refusal("it is neither a Polars expression nor SQL text")
        self.columns = list(dict.fromkeys(self._expression.meta.root_names()))
        for name in self.columns:
            require(name, known, kind)

    def _parsed(self, text: str) -> pl.Expr:
        import sqlglot

        if len(text) > MAX_LENGTH:
            raise LimitError(
                f"A condition has at most {MAX_LENGTH:,} characters, not {len(text):,}."
            )
        try:
            tree = sqlglot.parse_one(text, dialect="postgres")
            if not isinstance(tree, sqlglot.exp.Condition) or tree.find(
                sqlglot.exp.Query, sqlglot.exp.Table
            ):
                raise self._refusal("it must be one condition, without subqueries")
            return pl.sql_expr(tree.sql("postgres", comments=False))
        except (sqlglot.errors.SqlglotError, pl.exceptions.PolarsError, RecursionError) as error:
            raise self._refusal(str(error).splitlines()[0]) from None

    def holds(self, rows: pl.DataFrame) -> Flags:
        """Null counts as false."""
        try:
            if not self._expression.meta.is_row_separable(schema=rows.schema):
                raise self._refusal(
                    f"it must judge each {self._kind} by itself, without aggregates"
                )
            verdict = rows.with_columns(self._expression.alias(""))[""]
        except pl.exceptions.PolarsError as error:
            raise self._refusal(str(error).splitlines()[0]) from None
        if verdict.dtype not in (pl.Boolean, pl.Null):
            raise self._refusal(f"it gives {verdict.dtype}, not true or false")
        return verdict.cast(pl.Boolean).fill_null(False).to_numpy()

    def _refusal(self, cause: str) -> InputError:
        return InputError(
            f"The {self._kind} condition {str(self._given)!r:.200} cannot be used: "
            f'{cause.rstrip(".")}. Write one such as "weight > 2".'
        )
