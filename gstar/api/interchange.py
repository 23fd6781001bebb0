"""Snapshots as NetworkX graphs, SciPy matrices and files."""

from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from gstar.errors import InputError
from gstar.formats import archive, output
from gstar.model.attributes import require

if TYPE_CHECKING:
    from gstar.api.view import View

EXPORTS = ("parquet", "csv", "graphml", "gexf")
_NOT_XML = "[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]"


def _items(table: pl.DataFrame, *keys: str, for_xml: bool = False) -> Any:
    """(key, ..., {attributes}) for each row, without nulls."""
    table = table.drop("snapshot", "start", "end", strict=False)
    for text in table.select(pl.col(pl.String)) if for_xml else ():
        if len(bad := text.filter(text.str.contains(_NOT_XML))):
            raise InputError(
                f"XML cannot hold the {text.name} {bad[0]!r}. Export to Parquet instead."
            )
    for row in table.iter_rows(named=True):
        ends = [row.pop(key) for key in keys]
        yield (
            *ends,
            {
                n: v.isoformat() if for_xml and isinstance(v, datetime) else v
                for n, v in row.items()
                if v is not None
            },
        )


def to_networkx(snapshot: "View", for_xml: bool = False) -> Any:
    import networkx

    graph = networkx.DiGraph() if snapshot.directed else networkx.Graph()
    graph.add_nodes_from(_items(snapshot.vertices().rows(), "vertex", for_xml=for_xml))
    graph.add_edges_from(_items(snapshot.edges().rows(), "src", "dst", for_xml=for_xml))
    return graph


def to_scipy(snapshot: "View", weight: str) -> tuple[Any, pl.Series]:
    from scipy.sparse import csr_array

    ids, edges = snapshot.vertices().rows()["vertex"], snapshot.edges().rows()
    require(
        weight,
        {n: k for n, k in edges.drop("snapshot", "src", "dst").schema.items() if k.is_numeric()},
        "numeric edge",
    )
    if not snapshot.directed:
        edges = pl.concat(
            [edges, edges.filter(pl.col("src") != pl.col("dst")).with_columns(src="dst", dst="src")]
        )
    places = pl.Series(np.arange(len(ids), dtype=np.int32))
    rows, columns = (
        edges[end].replace_strict(ids, places, return_dtype=pl.Int32).to_numpy()
        for end in ("src", "dst")
    )
    return csr_array((edges[weight].to_numpy(), (rows, columns)), (len(ids), len(ids))), ids


def export(view: "View", path: Path, format: str | None) -> None:
    import networkx

    format = output.format_for(path, format, EXPORTS)
    with output.replacing(path) as draft, draft.open("wb") as out:
        if format == "parquet":
            tables = view.edges().changes(), view.vertices().changes(), view.snapshots(details=True)
            archive.write(
                out, *tables, directed=view.directed, cumulative=view.describe().cumulative
            )
        elif format == "csv":
            with closing(view.edges().batches()) as batches:
                output.write(
                    (rows.drop("start", "end", strict=False) for rows in batches), "csv", out
                )
        elif format == "graphml":
            networkx.write_graphml_xml(to_networkx(view.select("last"), for_xml=True), out)
        else:
            networkx.write_gexf(_dynamic(view), out)


def _dynamic(view: "View") -> Any:
    """Time is the snapshot's number. Each value has the spell in which it holds."""
    import networkx

    graph = (networkx.DiGraph if view.directed else networkx.Graph)(mode="dynamic")
    listings = (
        (view.vertices(), ("vertex",), graph.add_node, graph.nodes),
        (view.edges(), ("src", "dst"), graph.add_edge, graph.edges),
    )
    for result, keys, add, items in listings:
        for *ends, values in _items(result.changes(), *keys, for_xml=True):
            add(*ends)
            data, spell = (
                items[tuple(ends) if len(ends) == 2 else ends[0]],
                (values.pop("first"), values.pop("last")),
            )
            data.setdefault("spells", []).append(spell)
            for name, value in values.items():
                taken = name in ("id", "label", "type", "pid", "parents", "viz", "spells", "key")
                data.setdefault(f"{name}_" if taken else name, []).append((value, *spell))
    return graph
