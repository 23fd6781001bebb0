"""A query as scans and the SQL that combines them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlglot import exp

from gstar_query import aggregation, pushdown
from gstar_query.aggregation import Partial
from gstar_query.calls import Call, Function, find_calls
from gstar_query.parsing import Edited, parse
from gstar_query.pushdown import TIME, Top

__all__ = ["Function", "Plan", "Scan", "make_plan"]


@dataclass
class Scan:
    table: str
    """The name under which the SQL reads it."""
    function: str
    graph: str
    arguments: dict[str, Any]
    offsets: dict[str, int]
    uses: int = 1
    columns: set[str] | None = None
    """Those that the query may read; None for all."""
    snapshot_filter: str | None = None
    """A condition on snapshot, start and end. Snapshots that fail it need not be scanned."""
    vertex_filter: str | None = None
    top: Top | None = None
    partial: Partial | None = None


@dataclass
class Plan:
    scans: list[Scan]
    plain: Edited
    """The user's own text with tables in place of calls. It gives errors and column names."""
    sql: str
    """The same, or with aggregates that merge partials."""
    params: dict[str, Any] = field(default_factory=dict)
    explain: str | None = None


def make_plan(
    text: str,
    params: Sequence[Any] | Mapping[str, Any] | None,
    functions: Mapping[str, Function],
    push: bool = True,
) -> Plan:
    statement = parse(text, params, functions)
    tree, calls = statement.tree, list(find_calls(statement, functions))
    taken = {cte.alias.lower() for cte in tree.find_all(exp.CTE)}
    same: dict[str, list[Call]] = {}
    for call in calls:
        same.setdefault(
            repr((call.function, call.graph, sorted(call.arguments.items()))), []
        ).append(call)
    scans: list[Scan] = []
    edits = []
    for call, *others in same.values():
        name = call.function if call.function not in taken else f"_{call.function}{len(scans)}"
        taken.add(name)
        scans.append(
            Scan(
                name,
                call.function,
                call.graph,
                call.arguments,
                call.offsets,
                1 + len(others),
                _used(tree),
            )
        )
        for one in (call, *others):
            edits.append((*one.span, f" {name} "))
            one.node.set("this", exp.to_identifier(name))
    for scan, (call, *others) in zip(scans, same.values(), strict=True):
        if push:
            _push(scan, [one.node for one in (call, *others)], functions[call.function])
    plain = statement.sql.replaced(edits)
    sql = tree.sql("duckdb") if any(scan.partial for scan in scans) else plain.text
    return Plan(scans, plain, sql, statement.params, statement.explain)


def _used(tree: exp.Expr) -> set[str] | None:
    starred = any(not isinstance(star.parent, exp.Count) for star in tree.find_all(exp.Star))
    renamed = any(table.alias_column_names for table in tree.find_all(exp.Table))
    whole_rows = {table.alias.lower() for table in tree.find_all(exp.Table)} & pushdown.columns(
        tree
    )
    if (
        starred
        or renamed
        or whole_rows
        or tree.find(exp.Columns, exp.Pivot, exp.PositionalColumn)
        or any(j.method for j in tree.find_all(exp.Join))
    ):
        return None
    return {name.name.lower() for name in tree.find_all(exp.Identifier)}


def _push(scan: Scan, tables: list[exp.Table], function: Function) -> None:
    selects = [select for table in tables if (select := pushdown.owner(table))]
    if (
        len(selects) < len(tables)
        or not function.by_snapshot
        or scan.arguments.keys() & set(function.stoppers)
    ):
        return

    def either(on: frozenset[str]) -> str | None:
        """What any of the uses wants."""
        each = [
            pushdown.filters(s, t.alias_or_name, on) for s, t in zip(selects, tables, strict=True)
        ]
        return (
            pushdown.unqualified(exp.or_(*(exp.and_(*one) for one in each))).sql("duckdb")
            if all(each)
            else None
        )

    scan.snapshot_filter, scan.vertex_filter = either(TIME), either(frozenset({"vertex"}))
    if len(tables) == 1:
        select, alias = selects[0], tables[0].alias_or_name
        unfiltered = len(pushdown.filters(select, alias, TIME)) == len(pushdown.conjuncts(select))
        scan.top = pushdown.top(select, function.values, unfiltered)
        if function.versioned:
            scan.partial = aggregation.push(select, alias)
