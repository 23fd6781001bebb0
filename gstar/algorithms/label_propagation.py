"""Synchronous label propagation, as LDBC Graphalytics defines it. A self-loop does not vote."""

import numpy as np

from gstar import progress
from gstar.compiled import kernel
from gstar.engine import singly
from gstar.engine.adjacency import arcs
from gstar.engine.scene import Scene
from gstar.engine.schedule import Plan, Task
from gstar.model.arrays import Ints, Longs
from gstar.model.source import Source


def plan(graph: Source, iterations: int) -> Plan:
    def solve(snapshot: singly.Snapshot) -> list[Ints]:
        labels, votes = snapshot.order, np.zeros(snapshot.order.max() + 1, np.int32)
        for _ in range(iterations):
            progress.check()
            previous, labels = labels, labels.copy()
            _vote(snapshot.offsets, snapshot.others, previous, labels, votes)
            if np.array_equal(previous, labels):
                break
        return [labels]

    def prepare(scene: Scene) -> Task:
        return singly.task(scene, arcs(scene.edges(), scene.directed, "both", loops=False), solve)

    return Plan({"label": "vertex"}, prepare)


@kernel
def _vote(offsets: Longs, others: Ints, previous: Ints, labels: Ints, votes: Ints) -> None:
    for vertex in range(len(labels)):
        neighbours, best = others[offsets[vertex] : offsets[vertex + 1]], 0
        for other in neighbours:
            label = np.uint32(previous[np.uint32(other)])
            votes[label] += 1
            best = max(best, votes[label] * 2**32 - previous[np.uint32(other)])
        for other in neighbours:
            votes[np.uint32(previous[np.uint32(other)])] = 0
        if best:
            labels[vertex] = -best & 0xFFFFFFFF
