"""Binds a path such as -[*1..3]->, by a breadth-first search from the end that is bound.

Both searches write *labels*: for the partial in ROW, VERTEX is reached in HOPS, from LOW up to
HIGH. `heads[vertex]` and NEXT chain the labels of one vertex.

In snapshots, LOW and HIGH are positions. A vertex's labels ascend and never overlap, so each
snapshot gets its fewest hops, and one search serves all snapshots.

Among events, LOW is the first event that could go on from the vertex. A vertex has at most one
label for each count of hops. If the path is the whole pattern, each event at the source starts a
window of its own. The latest goes first, so an earlier one need only scan what the labels leave.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from gstar import progress
from gstar.compiled import inline, kernel
from gstar.model.arrays import Ints
from gstar.model.matching import keys_of, stable_order, starts
from gstar.model.versions import Versions
from gstar.query.matching import partials as sizes
from gstar.query.matching.hosts import AFTER, BACK, BEFORE, REACH
from gstar.query.matching.index import ANY, Arcs, Index, places

_ROW, _VERTEX, _LOW, _HIGH, _HOPS, _NEXT = range(6)
_NONE = -1


def in_snapshots(
    index: Index, sources: Ints, low: Ints, high: Ints, most: int
) -> Iterator[Versions]:
    """What each source reaches: its row as `src`, the vertex as `dst`, the hops as the weight."""
    for reached in _labels(_by_lifetimes, index, sources, low, high, most):
        yield reached.coalesced()


def among_events(
    index: Index, sources: Ints, low: Ints, high: Ints, most: int, order: Ints, is_alone: bool
) -> Iterator[Versions]:
    """As `in_snapshots`, but without lifetimes."""
    for reached in _labels(_by_time, index, sources, low, high, most, order, is_alone):
        reached = reached[stable_order(*reached.pairs, reached.weights.astype(np.int32))]
        yield reached[starts(keys_of(*reached.pairs))].living(0, len(order))


def mirrored(arcs: Arcs, events: int) -> Arcs:
    """With time running backwards, for a search from the path's last vertex."""
    rows = (events - 1 - arcs.rows[::-1]).astype(np.int32)
    return Arcs(arcs.tails[::-1].copy(), arcs.heads[::-1].copy(), rows, None)


def mirrored_order(order: Ints) -> Ints:
    mirror = np.empty_like(order)
    mirror[::-1, [AFTER, BEFORE, REACH, BACK]] = len(order) - order[:, [BEFORE, AFTER, BACK, REACH]]
    return mirror


def _labels(
    search: Callable[..., tuple[int, int]], index: Index, sources: Ints, *more: Any
) -> Iterator[Versions]:
    row, room = 0, sizes.PARTIAL_ROWS
    while row < len(sources):
        progress.check()
        labels = np.empty((room, 6), np.int32)
        heads = np.full(index.offsets.shape[1], _NONE, np.int32)
        done, count = search(index, sources, *more, row, sizes.WORK, heads, labels)
        if done == row:  # one source's labels must fit
            room *= 4
        elif count:
            owners, vertices, low, high, hops = labels[:count, :_NEXT].T.copy()
            yield Versions(owners, vertices, low, high, hops.astype(float))
        row = done


@inline
def _write(labels: Ints, at: int, row: int, vertex: int, low: int, high: int, hops: int) -> None:
    labels[at, _ROW] = row
    labels[at, _VERTEX] = vertex
    labels[at, _LOW], labels[at, _HIGH] = low, high
    labels[at, _HOPS] = hops


@inline
def _cover(
    labels: Ints, heads: Ints, count: int, row: int, vertex: int, low: int, high: int, hops: int
) -> int:
    """Labels what the vertex has no label for yet. Gives the new count; _NONE if out of room."""
    before, label = _NONE, heads[vertex]
    while low < high:
        if label != _NONE and labels[label, _LOW] <= low:
            low = max(low, labels[label, _HIGH])
            before, label = label, labels[label, _NEXT]
            continue
        if count == len(labels):
            return _NONE
        end = high if label == _NONE else min(high, labels[label, _LOW])
        _write(labels, count, row, vertex, low, end, hops)
        labels[count, _NEXT] = label
        if before == _NONE:
            heads[vertex] = count
        else:
            labels[before, _NEXT] = count
        before, low = count, end
        count += 1
    return count


@kernel
def _by_lifetimes(
    index: Index,
    sources: Ints,
    lows: Ints,
    highs: Ints,
    most: int,
    start_row: int,
    work: int,
    heads: Ints,
    labels: Ints,
) -> tuple[int, int]:
    """Gives the first row that it did not finish, and the count of labels before it."""
    count = 0
    for row in range(start_row, len(sources)):
        if work <= 0:
            return row, count
        at = begun = count
        vertex, low, high, hops = sources[row], lows[row], highs[row], 0
        while hops < most:
            start, end = places(index, 0, vertex, ANY, low, high)
            work -= end - start
            for place in range(start, end):
                first, stop = max(low, index.firsts[place]), min(high, index.stops[place])
                count = _cover(
                    labels, heads, count, row, index.others[place], first, stop, hops + 1
                )
                if count == _NONE:
                    return row, begun
            if at == count:
                break
            vertex, hops = labels[at, _VERTEX], labels[at, _HOPS]
            low, high = labels[at, _LOW], labels[at, _HIGH]
            at += 1
        for label in range(begun, count):
            heads[labels[label, _VERTEX]] = _NONE
    return len(sources), count


@inline
def _open_until(labels: Ints, heads: Ints, vertex: int, hops: int) -> tuple[int, int]:
    """The least LOW among the labels with no more hops, and the label with just as many."""
    until = same = _NONE
    label = heads[vertex]
    while label != _NONE:
        if labels[label, _HOPS] <= hops and (until == _NONE or labels[label, _LOW] < until):
            until = labels[label, _LOW]
        if labels[label, _HOPS] == hops:
            same = label
        label = labels[label, _NEXT]
    return until, same


@kernel
def _by_time(
    index: Index,
    sources: Ints,
    lows: Ints,
    highs: Ints,
    most: int,
    order: Ints,
    is_alone: bool,
    start_row: int,
    work: int,
    heads: Ints,
    labels: Ints,
) -> tuple[int, int]:
    """As `_by_lifetimes`. `queue` holds the ranges of events that are still to be scanned."""
    queue = np.empty_like(labels)
    count = 0
    for row in range(start_row, len(sources)):
        if work <= 0:
            return row, count
        begun = count
        earliest, latest = places(index, 0, sources[row], ANY, lows[row], highs[row])
        while earliest < latest:
            start, end = latest - 1 if is_alone else earliest, latest
            deadline = order[index.rows[start], REACH] if is_alone else highs[row]
            latest = start
            at = queued = 0
            hops = 1
            while True:
                work -= end - start
                for place in range(start, end):
                    vertex, low = index.others[place], order[index.rows[place], AFTER]
                    until, same = _open_until(labels, heads, vertex, hops)
                    if until != _NONE and until <= low:
                        continue
                    if count == len(labels) or queued == len(queue):
                        return row, begun
                    if same == _NONE:
                        same = count
                        labels[same, _NEXT] = heads[vertex]
                        heads[vertex] = same
                        count += 1
                    _write(labels, same, row, vertex, low, deadline, hops)
                    high = deadline if until == _NONE else min(until, deadline)
                    if hops < most and low < high:
                        _write(queue, queued, row, vertex, low, high, hops + 1)
                        queued += 1
                if at == queued:
                    break
                vertex, hops = queue[at, _VERTEX], queue[at, _HOPS]
                start, end = places(index, 0, vertex, ANY, queue[at, _LOW], queue[at, _HIGH])
                at += 1
        for label in range(begun, count):
            heads[labels[label, _VERTEX]] = _NONE
    return len(sources), count
