"""From vertices and edges that a reader found one by one, to tables."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
import polars as pl

from gstar.formats.parsed import OPEN_END, Parsed, whole

Record = dict[str, Any]
EDGE_KEYS = ("src", "dst")
VERTEX_KEYS = ("vertex", "start", "end")
"""An attribute with one of these names must give way."""


class Untyped(str):
    """A value that the file does not declare as text. It gets its type as in a CSV file."""


def attributes(values: Record, taken: Iterable[str]) -> Record:
    return {f"{name}_" if name in taken else name: value for name, value in values.items()}


def parsed_graph(
    format: str, edges: Sequence[Record], vertices: Sequence[Record] | None, directed: bool | None
) -> Parsed:
    """Edges have `src` and `dst`, and vertices `vertex`. A value that is text stays text, unless
    its column has only dates, for which these formats have no type.
    """
    table, edge_text = table_of(edges, *EDGE_KEYS)
    weights = [name for name in table.columns if name.lower() == "weight"]
    if weights:
        table = table.with_columns(pl.coalesce(*weights, pl.lit(1)).alias(weights[0]))
    parsed = whole(format, table.drop(weights[1:]), "edge")
    parsed.roles = {"src": "src", "dst": "dst"}
    parsed.edge_text = edge_text
    parsed.directed = directed
    if vertices is not None:
        parsed.vertices, parsed.vertex_text = table_of(vertices, "vertex")
    return parsed


def with_reverses(edges: Sequence[Record], are_undirected: Iterable[bool]) -> list[Record]:
    """For a graph with both kinds of edge: an undirected one goes both ways."""
    arcs = []
    for edge, is_undirected in zip(edges, are_undirected, strict=True):
        arcs.append(edge)
        if is_undirected and edge["src"] != edge["dst"]:
            arcs.append(edge | {"src": edge["dst"], "dst": edge["src"]})
    return arcs


def table_of(rows: Sequence[Record], *keys: str) -> tuple[pl.DataFrame, set[str]]:
    """And the columns that held text. One of mixed types becomes text, which loses nothing."""
    columns = {}
    text = set()
    for name in dict.fromkeys([*keys, *(name for row in rows for name in row)]):
        values = [row.get(name) for row in rows]
        kinds = set(map(type, values)) - {type(None)}
        if not kinds and name not in keys:
            continue
        cells = _column(values, kinds)
        if kinds == {str} and not cells.str.contains(r"^\d{4}-\d\d-\d\d").all():
            text.add(name)
        columns[name] = cells.is_not_null() if name == OPEN_END else cells
    return pl.DataFrame(columns), text


def _column(values: list[Any], kinds: set[type]) -> pl.Series:
    if kinds == {float}:
        return pl.Series(values, dtype=pl.Float64).fill_nan(None)
    if kinds == {int} and all(abs(value or 0) < 2**63 for value in values):
        return pl.Series(values, dtype=pl.Int64)
    return pl.Series(values if kinds <= {str} else map(_as_text, values), dtype=pl.String)


def _as_text(value: Any) -> str | None:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return None
    if isinstance(value, dict | list | tuple):
        return msgspec.json.encode(value, enc_hook=str).decode()
    return str(value)
