"""The estimate `time(q, placement)`: a query takes as long as its busiest worker.

For each group that the query needs, a worker with `rows` of its `total` edge versions spends

    rows * load  +  rows * batches * compute

and, if it is not alone,

    rows * sharing  +  batches * supersteps * (latency + rows * (1 - rows / total) * transmit)

where a batch is up to 16 snapshots, and 1 - rows / total stands for the share of edges that lead to
other workers.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import msgspec
import numpy as np

from gstar.cluster.placement import Segment
from gstar.model.arrays import Floats


@dataclass
class Costs:
    """In seconds. These defaults stand until the cluster has measured its own."""

    load: float = 3e-8
    """To read and index an edge version."""
    scan: float = 2e-9
    """To scan it once, in a pattern that has not been measured."""
    latency: float = 2e-3
    transmit: float = 6e-9
    sharing: float = 6e-8
    """To sort out which of a worker's edges lead to others."""
    move: float = 1e-8
    """To copy a byte."""


class Pattern(msgspec.Struct):
    graph: str
    algorithm: str
    batches: dict[int, int]
    """For each group, how many batches of its snapshots are asked about."""
    snapshots: str = ""
    """As a tag."""
    probability: float = 1.0
    supersteps: float = 20.0
    """For each batch."""
    compute: float | None = None
    """For each edge version and batch, where measured."""


def group_seconds(pattern: Pattern, group: int, rows: Floats, costs: Costs) -> Floats:
    """Each worker's time, from the rows that it holds of the group."""
    batches = pattern.batches.get(group, 0)
    compute = costs.scan * pattern.supersteps if pattern.compute is None else pattern.compute
    seconds = rows * (costs.load * bool(batches) + batches * compute)
    if np.count_nonzero(rows) > 1:
        exchange = costs.latency * (rows > 0) + costs.transmit * rows * (1 - rows / rows.sum())
        seconds += batches * pattern.supersteps * exchange + costs.sharing * rows * bool(batches)
    return seconds


def rows_by_group(
    holders: Mapping[Segment, int], rows: Mapping[Segment, int], workers: int
) -> dict[tuple[str, int], Floats]:
    """For each group, the rows on each worker."""
    groups: dict[tuple[str, int], Floats] = {}
    for segment, worker in holders.items():
        groups.setdefault(segment[:2], np.zeros(workers))[worker] += rows[segment]
    return groups


def worker_seconds(
    pattern: Pattern, groups: Mapping[tuple[str, int], Floats], costs: Costs, workers: int
) -> Floats:
    needed = ((group, rows) for (graph, group), rows in groups.items() if graph == pattern.graph)
    return sum(
        (group_seconds(pattern, group, rows, costs) for group, rows in needed), np.zeros(workers)
    )


def estimate(
    pattern: Pattern, holders: Mapping[Segment, int], rows: Mapping[Segment, int], costs: Costs
) -> float:
    """`holders` gives the one worker that serves each segment."""
    workers = max(holders.values(), default=0) + 1
    return float(
        worker_seconds(pattern, rows_by_group(holders, rows, workers), costs, workers).max()
    )


def expected(
    patterns: Iterable[Pattern],
    holders: Mapping[Segment, int],
    rows: Mapping[Segment, int],
    costs: Costs,
) -> float:
    return sum(one.probability * estimate(one, holders, rows, costs) for one in patterns)
