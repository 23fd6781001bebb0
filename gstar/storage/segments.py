"""Segments: the runs of one part that one group of snapshots needs.

They are not stored but follow from the runs' tags, so groups share runs at no cost.
"""

import numpy as np
import polars as pl

from gstar.model.arrays import Longs
from gstar.model.selectors import tag
from gstar.storage.graph import StoredGraph
from gstar.storage.records import Run


def groups_of_run(run: Run, group_size: int, tip: int) -> range:
    """The groups, from 0, that need a run."""
    low, high = (run.stop[0], tip) if run.endings else (run.first[0], min(run.stop[1] - 1, tip))
    return range((low - 1) // group_size, (high - 1) // group_size + 1)


def group_numbers(graph: StoredGraph, group: int) -> Longs:
    size = graph.reading.catalogue.group_size
    return np.arange(group * size, min((group + 1) * size, graph.tip)) + 1


def sizes(graph: StoredGraph, since: int = 1) -> Longs:
    """Bytes by [part, group], inherited ones included. Groups before snapshot `since` show 0."""
    size = graph.reading.catalogue.group_size
    first = (since - 1) // size
    table = np.zeros((graph.manifest.parts, -(-graph.tip // size)), np.int64)
    for kind in (graph.edge_table, graph.vertex_table):
        for run in kind.runs(first * size + 1):
            groups = groups_of_run(run, size, graph.tip)
            table[run.part, max(groups.start, first) : groups.stop] += run.size
    return table


def segments(graph: StoredGraph, selected: Longs) -> pl.DataFrame:
    """`edges` counts the versions alive in the group, and `cut` those that lead to another part."""
    size, parts, count = graph.reading.catalogue.group_size, graph.parts(), graph.manifest.parts
    held, rows = sizes(graph), []
    for group in np.unique((selected - 1) // size).tolist():
        numbers = selected[(selected - 1) // size == group]
        edges, vertices = graph.edges(numbers), graph.vertices(numbers)
        homes, away = parts[edges.src], parts[edges.src] != parts[edges.dst]
        members = parts[np.unique(vertices.src)]
        counts = [np.bincount(labels, minlength=count) for labels in (members, homes, homes[away])]
        for part in np.flatnonzero(counts[0]).tolist():
            alive = vertices[parts[vertices.src] == part].counts(len(numbers)) > 0
            rows.append(
                (
                    group + 1,
                    part,
                    tag(numbers[alive]),
                    held[part, group],
                    *(c[part] for c in counts),
                )
            )
    kinds = dict.fromkeys(("group", "part", "tag", "bytes", "vertices", "edges", "cut"), pl.Int64)
    return pl.DataFrame(rows, kinds | {"tag": pl.String}, orient="row")
