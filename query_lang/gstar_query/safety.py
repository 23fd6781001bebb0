"""The SQL that may be pushed down. Whatever is not listed here is left to DuckDB, as written.

Pushing down takes a query apart, and writes the parts anew. So a listed kind of node must be one
that sqlglot writes back with its meaning, and an expression must depend on its row alone.
"""

from sqlglot import exp

_TESTS = {
    *(exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.NullSafeEQ, exp.NullSafeNEQ),
    *(exp.Is, exp.In, exp.Between, exp.Like, exp.ILike, exp.Not),
}
_OPERATORS = {exp.Neg, exp.Add, exp.Sub, exp.Mul, exp.Div, exp.IntDiv, exp.Mod, exp.DPipe}
_EXPRESSIONS = {
    *_TESTS,
    *_OPERATORS,
    *(exp.Column, exp.Identifier, exp.Literal, exp.Boolean, exp.Null, exp.Placeholder, exp.Array),
    *(exp.Paren, exp.And, exp.Or, exp.Case, exp.If, exp.Coalesce, exp.Nullif),
    *(exp.Cast, exp.TryCast, exp.DataType, exp.DataTypeParam, exp.Interval, exp.Var),
    *(exp.Abs, exp.Round, exp.Floor, exp.Ceil, exp.Sqrt, exp.Ln, exp.Greatest, exp.Least),
    *(exp.Lower, exp.Upper, exp.Length, exp.StartsWith),
    *(exp.Year, exp.Month, exp.Day, exp.Extract, exp.DateTrunc, exp.TimestampTrunc),
    *(exp.CurrentDate, exp.CurrentTimestamp),
}
_QUERIES = {
    *_EXPRESSIONS,
    *(exp.Select, exp.Alias, exp.Star, exp.Distinct, exp.From, exp.Table, exp.TableAlias),
    *(exp.Where, exp.Group, exp.Rollup, exp.Cube, exp.Having, exp.Qualify, exp.Union),
    *(exp.With, exp.CTE, exp.Order, exp.Ordered, exp.Limit, exp.Offset),
    *(exp.Count, exp.Sum, exp.Avg, exp.Min, exp.Max),
    *(exp.Window, exp.WindowSpec, exp.RowNumber, exp.Rank, exp.DenseRank, exp.Lag, exp.Lead),
}
_TYPES = {
    exp.DataType.Type[name]
    for name in (
        *("BOOLEAN", "TINYINT", "SMALLINT", "INT", "BIGINT", "INT128", "FLOAT", "DOUBLE"),
        *("DECIMAL", "TEXT", "VARCHAR", "DATE", "TIMESTAMP", "TIMESTAMPNTZ", "TIMESTAMPTZ"),
    )
}


def is_expression(node: exp.Expr) -> bool:
    return _consists_of(node, _EXPRESSIONS)


def is_query(node: exp.Expr) -> bool:
    return _consists_of(node, _QUERIES)


def _consists_of(root: exp.Expr, kinds: set[type[exp.Expr]]) -> bool:
    return all(type(node) in kinds and _keeps_its_meaning(node) for node in root.walk())


def _keeps_its_meaning(node: exp.Expr) -> bool:
    if isinstance(node, exp.DataType):
        return node.this in _TYPES
    if isinstance(node, exp.Column):
        return not node.args.get("db")
    if type(node) not in _TESTS or type(node.parent) not in _TESTS | _OPERATORS | {exp.Cast}:
        return True
    # `a IS NOT NULL = b` would come back as `NOT a IS NULL = b`.
    return isinstance(node.parent, exp.Not)
