"""Parsing in time that is linear in the text.

sqlglot backtracks. On `date(date(date(...)))` or a row of JOINs, each level doubles its work.
"""

import functools
from typing import Any

import sqlglot
from sqlglot import exp
from sqlglot.tokenizer_core import Token

_STEPS_A_TOKEN = 6
_SPARE_STEPS = 50_000


def parse_tokens(tokens: list[Token], text: str, dialect: str) -> list[exp.Expr]:
    """The statements. Raises RecursionError for too many steps, as for too great a depth."""
    parser = _counting_parser(dialect)(dialect=dialect)
    parser.steps_left = _STEPS_A_TOKEN * len(tokens) + _SPARE_STEPS
    try:
        trees = parser.parse(tokens, text)
    except sqlglot.errors.ParseError as error:  # which is what sqlglot makes of a RecursionError
        if isinstance(error.__context__, RecursionError):
            raise RecursionError("it is nested too deeply") from None
        raise
    return [tree for tree in trees if tree and not isinstance(tree, exp.Semicolon)]


@functools.cache
def _counting_parser(dialect: str) -> Any:
    base: Any = sqlglot.Dialect.get_or_raise(dialect).parser_class

    class CountingParser(base):  # type: ignore[misc]
        steps_left = 0

        def _advance(self, times: int = 1) -> None:
            self.steps_left -= 1
            if self.steps_left < 0:
                raise RecursionError
            super()._advance(times)

    return CountingParser
