"""Polars conditions as SQL text, since a server must not deserialise expressions."""

import json
from datetime import UTC, datetime
from typing import Any

import polars as pl

from gstar.errors import InputError

_OPERATORS = {
    "Eq": "=",
    "NotEq": "<>",
    "Lt": "<",
    "LtEq": "<=",
    "Gt": ">",
    "GtEq": ">=",
    "And": "AND",
    "Or": "OR",
    "Plus": "+",
    "Minus": "-",
    "Multiply": "*",
}
_FUNCTIONS = {
    '{"Boolean": "IsNull"}': "({} IS NULL)",
    '{"Boolean": "IsNotNull"}': "({} IS NOT NULL)",
    '{"Boolean": "Not"}': "(NOT {})",
    '{"Boolean": {"IsIn": {"nulls_equal": false}}}': "({} IN {})",
    '{"Boolean": {"IsBetween": {"closed": "Both"}}}': "({} BETWEEN {} AND {})",
    '{"StringExpr": "StartsWith"}': "({} ^@ {})",
    '"Abs"': "abs({})",
}


def as_sql(condition: Any) -> Any:
    if not isinstance(condition, pl.Expr):
        return condition
    try:
        return _sql(json.loads(condition.meta.serialize(format="json")))
    except (KeyError, TypeError, ValueError, pl.exceptions.PolarsError):
        raise InputError(
            f"The condition {condition} cannot be sent to a server, which takes SQL text. Write it "
            "as such, for example \"weight > 2 AND kind = 'road'\"."
        ) from None


def _sql(node: dict[str, Any]) -> str:
    ((kind, body),) = node.items()
    if kind == "Column":
        return '"' + str(body).replace('"', '""') + '"'
    if kind == "BinaryExpr":
        return f"({_sql(body['left'])} {_OPERATORS[body['op']]} {_sql(body['right'])})"
    if kind == "Literal":
        value = (
            pl.select(pl.Expr.deserialize(json.dumps(node).encode(), format="json"))
            .to_series()
            .to_list()
        )
        return _literal(value[0] if len(value) == 1 else value)
    return _FUNCTIONS[json.dumps(body["function"])].format(*map(_sql, body["input"]))


def _literal(value: Any) -> str:
    if isinstance(value, list):
        return f"({', '.join(map(_literal, value))})"
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    if isinstance(value, datetime) and value.tzinfo:
        return f"'{value.astimezone(UTC).isoformat()}'"
    if not isinstance(value, int | float) or value - value:
        raise TypeError(value)
    return str(value)
