"""What a scan can do in place of the SELECT around it.

Filters and top-k only let the scan return fewer rows, so the query itself stays as it is:

    FROM pagerank('g') WHERE snapshot > 5 AND vertex = 7      scans G6.. for vertex 7
    QUALIFY row_number() OVER (PARTITION BY snapshot ORDER BY score DESC) <= 3      scans a top 3
    FROM events('g') WHERE time >= '2024-05-01' AND src IN (7, 8)      scans those times and ends
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from sqlglot import exp

from gstar_query import safety

TIME = frozenset({"snapshot", "start", "end"})
_OPERATORS: dict[type, str] = {exp.EQ: "in", exp.LT: "<", exp.LTE: "<=", exp.GT: ">", exp.GTE: ">="}
_MIRRORED = {"in": "in", "<": ">", "<=": ">=", ">": "<", ">=": "<="}


class Comparison(NamedTuple):
    column: str
    operator: str
    """One of <, <=, >, >= and in. The last also stands for =."""
    constants: tuple[str, ...]
    """As SQL."""


class TopClause(NamedTuple):
    column: str
    k: int
    lowest: bool


def owner(table: exp.Table) -> exp.Select | None:
    """The SELECT that reads the table, if the rows of each reach its WHERE unchanged."""
    select = table.parent.parent if isinstance(table.parent, exp.From | exp.Join) else None
    if not isinstance(select, exp.Select) or table.alias_column_names:
        return None
    reshaped = any(
        node.args.get(part)
        for node in (table, select)
        for part in ("sample", "pivots", "ordinality", "laterals")
    )
    inner = all(
        not j.side and j.kind in ("", "INNER", "CROSS") and not j.method
        for j in select.args.get("joins") or []
    )
    return select if inner and not reshaped and not table.args.get("joins") else None


def conjuncts(select: exp.Select) -> list[exp.Expr]:
    if not (where := select.args.get("where")):
        return []
    condition = where.this.unnest()
    return list(condition.flatten()) if isinstance(condition, exp.And) else [condition]


def columns(node: exp.Expr) -> set[str]:
    return {column.name.lower() for column in node.find_all(exp.Column)}


def unqualified(node: exp.Expr) -> exp.Expr:
    return node.transform(
        lambda part: exp.column(part.this) if isinstance(part, exp.Column) else part
    )


def filters(select: exp.Select, alias: str, on: Collection[str]) -> list[exp.Expr]:
    """The conjuncts of WHERE that depend on nothing but these columns of the table."""
    tables = {alias.lower()} if select.args.get("joins") else {alias.lower(), ""}
    return [
        one
        for one in conjuncts(select)
        if safety.is_expression(one)
        and columns(one)
        and all(
            c.name.lower() in on and c.table.lower() in tables for c in one.find_all(exp.Column)
        )
    ]


def comparisons(select: exp.Select, alias: str) -> Iterator[Comparison]:
    """What the conjuncts of WHERE say of a bare column of the table and constants."""
    for test in filters(select, alias, columns(select)):
        for column, operator, constants in _sides(test):
            if isinstance(column, exp.Column) and not any(map(columns, constants)):
                texts = tuple(constant.sql("duckdb") for constant in constants)
                yield Comparison(column.name.lower(), operator, texts)


def _sides(test: exp.Expr) -> list[tuple[exp.Expr, str, list[exp.Expr]]]:
    if operator := _OPERATORS.get(type(test)):
        left, right = test.this, test.expression
        return [(left, operator, [right]), (right, _MIRRORED[operator], [left])]
    if isinstance(test, exp.Between) and not test.args.get("symmetric"):
        return [(test.this, ">=", [test.args["low"]]), (test.this, "<=", [test.args["high"]])]
    if isinstance(test, exp.In) and test.expressions:
        return [(test.this, "in", test.expressions)]
    return []


def top(select: exp.Select, values: Collection[str], unfiltered: bool) -> TopClause | None:
    """`unfiltered` says that WHERE drops whole snapshots at most."""
    shadowed = {e.alias.lower() for e in select.expressions if e.alias}
    plain = not any(select.args.get(part) for part in ("joins", "group", "having", "distinct"))
    stars = select.find_all(exp.Star)
    plain &= not any(star.args.get(part) for star in stars for part in ("replace", "rename"))
    if not unfiltered or not plain or not safety.is_query(select) or select.find(exp.AggFunc):
        return None
    windows = list(select.find_all(exp.Window))
    qualify = select.args.get("qualify")
    limit = select.args.get("limit")
    if qualify:
        test = qualify.this
        window = test.this if isinstance(test, exp.LTE | exp.LT | exp.EQ) else None
        if isinstance(window, exp.Column):
            window = next(
                (
                    e.this
                    for e in select.expressions
                    if e.alias == window.name and e.alias not in (*values, *TIME, "vertex")
                ),
                None,
            )
        if (
            not isinstance(window, exp.Window)
            or not isinstance(window.this, exp.RowNumber)
            or any(w != window for w in windows)
        ):
            return None
        if [_name(part) for part in window.args.get("partition_by") or []] != ["snapshot"]:
            return None
        order = window.args.get("order")
        count = test.expression
    elif (
        isinstance(limit, exp.Limit)
        and not windows
        and not select.args.get("offset")
        and not limit.args.get("limit_options")
    ):
        order = select.args.get("order")
        count = limit.expression
    else:
        return None
    keys = order.expressions if order else []
    names = [_name(key.this) for key in keys]
    if (
        len(keys) != 1
        or names[0] not in values
        or shadowed & {names[0], "snapshot"}
        or keys[0].args.get("nulls_first")
    ):
        return None
    return (
        TopClause(names[0], int(count.name), not keys[0].args.get("desc"))
        if count.is_int and 0 < int(count.name) < 2**31
        else None
    )


def _name(node: exp.Expr) -> str:
    return node.name.lower() if isinstance(node, exp.Column) else ""
