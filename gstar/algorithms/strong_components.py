"""Strong components, by SciPy on each snapshot."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from gstar.algorithms import components
from gstar.engine import per_snapshot
from gstar.engine.schedule import Plan
from gstar.model.arrays import Ints
from gstar.model.source import Source


def _solve(snapshot: per_snapshot.CsrGraph) -> list[Ints]:
    count, labels = connected_components(snapshot.matrix(), connection="strong")
    smallest = np.full(count, snapshot.order.max(), np.int32)
    np.minimum.at(smallest, labels, snapshot.order)
    return [smallest[labels]]


def plan(graph: Source) -> Plan:
    if not graph.directed:
        return components.plan(graph)
    return Plan(
        {"component": "vertex"}, lambda chunk: per_snapshot.task(chunk, chunk.edges(), _solve)
    )
