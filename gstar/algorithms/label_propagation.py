"""Synchronous label propagation, as LDBC Graphalytics defines it. A self-loop does not vote.

Labels often swap back and forth, so each step is compared with the one two before it. A vertex is
due for a vote only if a neighbour's label differs from what it was then.
"""

import numpy as np

from gstar import progress
from gstar.compiled import kernel
from gstar.engine import per_snapshot
from gstar.engine.adjacency import arcs_of
from gstar.engine.chunk import Chunk
from gstar.engine.schedule import Plan, Task
from gstar.model.arrays import Flags, Ints, Longs
from gstar.model.source import Source


def plan(graph: Source, iterations: int) -> Plan:
    def solve(snapshot: per_snapshot.CsrGraph) -> list[Ints]:
        labels, votes = (
            np.tile(snapshot.order, (2, 1)),
            np.zeros(snapshot.order.max() + 1, np.int32),
        )
        due = np.ones((2, snapshot.size), np.bool_)
        for step in range(iterations):
            progress.check()
            now, then = step % 2, 1 - step % 2
            edges = snapshot.offsets, snapshot.others
            changed = _vote(*edges, labels[now], labels[then], due[now], due[then], votes)
            if step and not changed:
                break
        return [labels[iterations % 2]]

    def prepare(chunk: Chunk) -> Task:
        return per_snapshot.task(
            chunk, arcs_of(chunk.edges(), chunk.directed, "both", loops=False), solve
        )

    return Plan({"label": "vertex"}, prepare)


@kernel
def _vote(
    offsets: Longs,
    others: Ints,
    previous: Ints,
    labels: Ints,
    due: Flags,
    due_next: Flags,
    votes: Ints,
) -> bool:
    """`labels` holds those of two steps ago. Returns whether any differs now."""
    changed = False
    for vertex in range(len(labels)):
        if due[vertex]:
            edges = range(np.uint64(offsets[vertex]), np.uint64(offsets[vertex + 1]))
            due[vertex], agreeing, best = False, 0, 0
            for edge in edges:
                agreeing += previous[np.uint32(others[edge])] == labels[vertex]
            if 2 * agreeing > offsets[vertex + 1] - offsets[vertex]:
                continue
            for edge in edges:
                label = np.uint32(previous[np.uint32(others[edge])])
                votes[label] += 1
                best = max(best, votes[label] * 2**32 - np.int64(label))
            differs = best != 0 and -best & 0xFFFFFFFF != labels[vertex]
            for edge in edges:
                other = np.uint32(others[edge])
                votes[np.uint32(previous[other])] = 0
                due_next[other] |= differs
            if differs:
                labels[vertex], changed = -best & 0xFFFFFFFF, True
    return changed
