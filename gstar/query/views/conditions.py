"""Conditions on edges and vertices, given as Polars expressions or as SQL text."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import polars as pl

from gstar import progress
from gstar.errors import CancelledError, InputError, LimitError
from gstar.model.arrays import Flags
from gstar.model.attributes import require
from gstar.query.views import judging
from gstar.query.views.judging import UnusableError

if TYPE_CHECKING:
    from gstar.query.sandbox.parent import Process

MAX_LENGTH = 100_000
SENT_ROWS, SECONDS_A_BATCH = 1 << 17, 30.0
_PLAIN = {
    *("column", "identifier", "literal", "boolean", "null", "paren", "neg", "sub", "mul", "div"),
    *("mod", "abs", "eq", "neq", "lt", "lte", "gt", "gte", "is", "in", "between", "and", "or"),
    "not",
}
"""Kinds of node that take a few bytes a row, whatever the values. + is absent: it joins texts."""
_MAX_PLAIN_OPERATORS = 40


class Condition:
    """SQL text may come from anyone. Unless it is short and plain, it runs in the sandbox."""

    def __init__(self, given: Any, kind: str, known: Mapping[str, object]) -> None:
        self._given, self._kind = given, kind
        with self._refusing():
            if not isinstance(given, str | pl.Expr):
                raise UnusableError("it is neither a Polars expression nor SQL text")
            self._test = _parsed(given) if isinstance(given, str) else given
            if isinstance(self._test, pl.Expr):
                self.columns = judging.columns_of(self._test)
            else:
                with _judge(self._test) as judge:
                    self.columns = judge.call("columns")
        for name in self.columns:
            require(name, known, kind)

    def holds(self, rows: pl.DataFrame) -> Flags:
        """Null counts as false."""
        with self._refusing():
            if isinstance(self._test, pl.Expr):
                return judging.verdicts(self._test, rows).to_numpy()
            with _judge(self._test, rows.height) as judge:
                feed = judge.feed(
                    lambda: rows.iter_slices(SENT_ROWS) if len(rows) else iter([rows])
                )
                verdicts: pl.Series = pl.concat(list(judge.items("verdicts", feed)))
            return verdicts.to_numpy()

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        try:
            yield
        except UnusableError as error:
            cause = str(error).splitlines()[0].rstrip(".")
            raise InputError(
                f"The {self._kind} condition {str(self._given)!r:.200} cannot be used: "
                f'{cause:.500}. Write one such as "weight > 2".'
            ) from None


def _parsed(text: str) -> pl.Expr | str:
    """An expression if it is safe to run here, or else SQL for the sandbox."""
    import sqlglot
    from sqlglot import exp

    from gstar_query.effort import parse_tokens

    if len(text) > MAX_LENGTH:
        raise LimitError(f"A condition has at most {MAX_LENGTH:,} characters, not {len(text):,}.")
    try:
        trees = parse_tokens(sqlglot.tokenize(text, "postgres"), text, "postgres")
        tree = trees[0] if len(trees) == 1 else None
        if not isinstance(tree, exp.Condition) or tree.find(exp.Query, exp.Table):
            raise UnusableError("it must be one condition, without subqueries")
        sql = tree.sql("postgres", comments=False)
    except (sqlglot.errors.SqlglotError, RecursionError) as error:
        raise UnusableError(str(error)) from None
    nodes = [node.key for node in tree.walk()]
    operators = [key for key in nodes if key not in ("literal", "identifier")]
    # Polars copies the operand of BETWEEN and IN, so that nesting them doubles its work.
    nested = any(
        test.find_ancestor(exp.Between, exp.In) for test in tree.find_all(exp.Between, exp.In)
    )
    plain = _PLAIN.issuperset(nodes) and len(operators) <= _MAX_PLAIN_OPERATORS and not nested
    return judging.parsed(sql) if plain else sql


@contextmanager
def _judge(sql: str, rows: int = 0) -> Iterator["Process"]:
    from gstar.query.sandbox import parent

    seconds = SECONDS_A_BATCH * (1 + rows // SENT_ROWS)
    watch, deadline = progress.current() or progress.Watch(), time.monotonic() + seconds

    def cancelled() -> bool:
        return watch.cancelled or time.monotonic() > deadline

    try:
        with parent.lent(cancelled, "gstar.query.views.judging:Judge", sql) as process:
            yield process
    except CancelledError:
        progress.check()
        raise LimitError(
            f"The condition {sql!r:.200} ran for over {seconds:g} s. Make it shorter, or use IN."
        ) from None
