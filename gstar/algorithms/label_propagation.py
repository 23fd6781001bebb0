"""Synchronous label propagation, as LDBC Graphalytics defines it. A self-loop does not vote.

Labels often swap back and forth, so each step is compared with the one two before it. A vertex is
due for a vote only if a neighbour's label differs from what it was then. So `labels` and
`due` each have two rows, for even and for odd steps.

A label is the place of an id among all ids. `votes` counts by label, and is all 0 between vertices.
A *ballot* packs a count and a label so that `max` takes the most votes, then the smallest label.
"""

from typing import Any

import numpy as np

from gstar import progress
from gstar.compiled import inline, kernel
from gstar.engine import per_snapshot
from gstar.engine.adjacency import arcs_of
from gstar.engine.chunk import Chunk
from gstar.engine.schedule import Plan, Task
from gstar.model.arrays import Flags, Ints, Longs
from gstar.model.source import Source

_NO_BALLOT = 0


def plan(graph: Source, iterations: int) -> Plan:
    def solve(snapshot: per_snapshot.CsrGraph) -> list[Ints]:
        labels = np.tile(snapshot.order, (2, 1))
        votes = np.zeros(snapshot.order.max() + 1, np.int32)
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


@inline
def _ballot(votes: int, label: Any) -> Any:
    return votes * 2**32 - np.int64(label)


@inline
def _label_of(ballot: int) -> int:
    return -ballot & 0xFFFFFFFF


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
            due[vertex] = False
            agreeing = 0
            for edge in edges:
                agreeing += previous[np.uint32(others[edge])] == labels[vertex]
            if 2 * agreeing > offsets[vertex + 1] - offsets[vertex]:
                continue  # its label has a majority
            best = _NO_BALLOT
            for edge in edges:
                label = np.uint32(previous[np.uint32(others[edge])])
                votes[label] += 1
                best = max(best, _ballot(votes[label], label))
            differs = best != _NO_BALLOT and _label_of(best) != labels[vertex]
            for edge in edges:
                other = np.uint32(others[edge])
                votes[np.uint32(previous[other])] = 0
                due_next[other] |= differs
            if differs:
                labels[vertex] = _label_of(best)
                changed = True
    return changed
