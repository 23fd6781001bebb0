"""Tables about a whole store: what it holds, and what is damaged."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from gstar import progress
from gstar.engine.chunk import chunks
from gstar.errors import DamageError
from gstar.storage.graph import StoredGraph
from gstar.storage.table import Table
from gstar.storage.transactions import Reading

_INFO = {"graph": pl.String, "directed": pl.Boolean} | dict.fromkeys(
    ("snapshots", "vertices", "edges", "parts", "bytes", "separate_bytes"), pl.Int64
)


def info(reading: Reading) -> pl.DataFrame:
    """`separate_bytes` prices every snapshot's rows at the stored bytes of a version, and counts
    the events once.
    """
    rows = []
    for name in sorted(reading.catalogue.graphs):
        graph = StoredGraph(reading, name)
        table, head = graph.snapshots(), graph.snapshot(graph.manifest.head)
        stored = graph.stored_bytes()
        edge_bytes = sum(run.size for run in graph.edge_table.runs())
        events = graph.edge_events, graph.vertex_events, graph.event_ids
        event_bytes = sum(run.size for one in events for run in one.runs())
        vertex_bytes = stored - edge_bytes - event_bytes
        separate = event_bytes + _copies(graph.edge_table, table["edges"], edge_bytes)
        separate += _copies(graph.vertex_table, table["vertices"], vertex_bytes)
        counts = table.height, head.vertices, head.edges, graph.manifest.parts
        rows.append((name, graph.directed, *counts, stored, separate))
    return pl.DataFrame(rows, _INFO, orient="row")


def _copies(table: Table, counts: pl.Series, size: int) -> int:
    versions = sum(run.rows for run in table.runs() if not run.endings)
    return round(size * int(counts.sum()) / max(versions, 1))


def verify(reading: Reading) -> pl.DataFrame:
    """One row for each fault; none if the store is whole."""
    rows = [(name, *fault) for name in reading.catalogue.graphs for fault in _faults(reading, name)]
    return pl.DataFrame(
        rows, dict.fromkeys(("graph", "damaged", "problem"), pl.String), orient="row"
    )


def _faults(reading: Reading, name: str) -> Iterator[tuple[str, str]]:
    damaged = False
    try:
        graph = StoredGraph(reading, name)
        for what, block in graph.blocks():
            progress.check()
            try:
                reading.get(block)
            except DamageError:
                damaged = True
                yield what, f"block {int.from_bytes(block[:8])} is missing or fails its checksum"
    except DamageError:
        yield "its index", "the blocks that it lists could not be checked"
        return
    if damaged:
        return
    table = graph.snapshots()
    for numbers in chunks(graph, table["snapshot"].to_numpy()):
        progress.report(f"Verifying {name}", int(numbers[0]), graph.tip)
        recorded = table.filter(pl.col("snapshot").is_in(numbers))
        for kind, rows in (("edges", graph.edges(numbers)), ("vertices", graph.vertices(numbers))):
            for at in np.flatnonzero(rows.counts(len(numbers)) != recorded[kind].to_numpy()):
                yield (
                    f"G{numbers[at]}",
                    f"its {kind} do not number the {recorded[kind][int(at)]} recorded",
                )
