"""Strong components, by SciPy on each snapshot."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from gstar.algorithms import components
from gstar.engine import singly
from gstar.engine.schedule import Plan
from gstar.model.arrays import Ints
from gstar.model.source import Source


def _solve(snapshot: singly.Snapshot) -> list[Ints]:
    count, labels = connected_components(snapshot.matrix(), connection="strong")
    smallest = np.full(count, snapshot.order.max(), np.int32)
    np.minimum.at(smallest, labels, snapshot.order)
    return [smallest[labels]]


def plan(graph: Source) -> Plan:
    if not graph.directed:
        return components.plan(graph)
    return Plan({"component": "vertex"}, lambda scene: singly.task(scene, scene.edges(), _solve))
