"""Binds several edges by backtracking.

At each depth it takes the edge that has the fewest candidates for the partial in hand. So a cycle
that passes a hub is closed from its other side, and an edge without candidates ends the branch at
once. The stack is kept between calls, so the search can stop anywhere in a hub's list.

    edges[edge]     the columns TAIL, HEAD and OWN of a partial, and the index's sections BY_TAIL,
                    BY_HEAD and BY_PAIR
    stack[depth]    the EDGE taken, its candidates from PLACE to END, the column of the vertex that
                    it binds (FREE, or UNBOUND if none), and the partial's lifetime before it;
                    and any bound vertex that the free one must have an edge TO, or FROM
"""

from collections.abc import Iterator

import numpy as np

from gstar import progress
from gstar.compiled import inline, kernel
from gstar.model.arrays import Ints, Longs
from gstar.query.matching import partials as sizes
from gstar.query.matching.hosts import AFTER, BACK, BEFORE, REACH
from gstar.query.matching.index import ANY, Index, may_be_joined, places
from gstar.query.matching.partials import FIRST, STOP, UNBOUND, VERTICES

_TAIL, _HEAD, _OWN, _BY_TAIL, _BY_HEAD, _BY_PAIR = range(6)
_EDGE, _PLACE, _END, _FREE, _FIRST, _STOP, _TO, _FROM = range(8)


def extended(
    partials: Ints, edges: Longs, first_edge: int, index: Index, order: Ints
) -> Iterator[Ints]:
    """The partials with these edges bound. `first_edge` is the column after the vertices.

    It uses up `partials`.
    """
    stack = np.zeros((len(edges), 8), np.int64)
    row, depth = -1, -1
    while row < len(partials):
        progress.check()
        found = np.empty((sizes.PARTIAL_ROWS, partials.shape[1]), np.int32)
        row, depth, count = _extend(
            partials, edges, first_edge, index, order, stack, row, depth, sizes.WORK, found
        )
        if count:
            yield found if count == len(found) else found[:count].copy()


@inline
def _window(partials: Ints, row: int, own: int, first_edge: int, order: Ints) -> tuple[int, int]:
    low, high = partials[row, FIRST], partials[row, STOP]
    for column in range(first_edge, partials.shape[1] if len(order) else 0):
        event = partials[row, column]
        if event != UNBOUND:
            low = max(low, order[event, AFTER if column < own else BACK])
            high = min(high, order[event, REACH if column < own else BEFORE])
    return low, high


@inline
def _choose(
    partials: Ints,
    row: int,
    edges: Longs,
    first_edge: int,
    index: Index,
    order: Ints,
    stack: Longs,
    depth: int,
) -> None:
    fewest = len(index.rows) + 1
    for edge in range(len(edges)):
        tail, head = partials[row, edges[edge, _TAIL]], partials[row, edges[edge, _HEAD]]
        if partials[row, edges[edge, _OWN]] != UNBOUND or (tail == UNBOUND and head == UNBOUND):
            continue
        if head == UNBOUND:
            section, vertex, other, free = edges[edge, _BY_TAIL], tail, ANY, edges[edge, _HEAD]
        elif tail == UNBOUND:
            section, vertex, other, free = edges[edge, _BY_HEAD], head, ANY, edges[edge, _TAIL]
        else:
            section, vertex, other, free = edges[edge, _BY_PAIR], tail, head, UNBOUND
        low, high = _window(partials, row, edges[edge, _OWN], first_edge, order)
        start, end = places(index, section, vertex, other, low, high)
        if end - start < fewest:
            fewest = end - start
            stack[depth, _EDGE] = edge
            stack[depth, _PLACE], stack[depth, _END] = start, end
            stack[depth, _FREE] = free
        if not fewest:
            break
    stack[depth, _FIRST], stack[depth, _STOP] = partials[row, FIRST], partials[row, STOP]
    stack[depth, _TO] = stack[depth, _FROM] = UNBOUND
    for edge in range(len(edges)):
        if edge != stack[depth, _EDGE] and edges[edge, _TAIL] == stack[depth, _FREE]:
            stack[depth, _TO] = max(stack[depth, _TO], partials[row, edges[edge, _HEAD]])
        if edge != stack[depth, _EDGE] and edges[edge, _HEAD] == stack[depth, _FREE]:
            stack[depth, _FROM] = max(stack[depth, _FROM], partials[row, edges[edge, _TAIL]])


@inline
def _next_place(index: Index, stack: Longs, depth: int) -> int:
    """Passes over the candidates that another edge could not join. In a cycle, that is most."""
    place, end = stack[depth, _PLACE], stack[depth, _END]
    to, from_ = stack[depth, _TO], stack[depth, _FROM]
    while place < end:
        vertex = index.others[place]
        leads_to = to == UNBOUND or may_be_joined(index, vertex, to)
        if leads_to and (from_ == UNBOUND or may_be_joined(index, from_, vertex)):
            break
        place += 1
    return int(place)


@kernel
def _extend(
    partials: Ints,
    edges: Longs,
    first_edge: int,
    index: Index,
    order: Ints,
    stack: Longs,
    row: int,
    depth: int,
    work: int,
    found: Ints,
) -> tuple[int, int, int]:
    """Goes on from `row` and `depth`. Gives where it stopped, and how many it found."""
    count = 0
    while work > 0:
        if depth < 0:
            row += 1
            if row == len(partials):
                break
            depth = 0
            _choose(partials, row, edges, first_edge, index, order, stack, depth)
        own, free = edges[stack[depth, _EDGE], _OWN], stack[depth, _FREE]
        place = _next_place(index, stack, depth)
        work -= 1 + (place - stack[depth, _PLACE]) // 8
        partials[row, own] = UNBOUND
        if free != UNBOUND:
            partials[row, free] = UNBOUND
        if place == stack[depth, _END]:
            depth -= 1
            continue
        stack[depth, _PLACE] = place + 1

        fits = True
        if not len(order):
            partials[row, FIRST] = max(stack[depth, _FIRST], index.firsts[place])
            partials[row, STOP] = min(stack[depth, _STOP], index.stops[place])
            fits = partials[row, FIRST] < partials[row, STOP]
        if free != UNBOUND:
            for column in range(VERTICES, first_edge):
                fits &= partials[row, column] != index.others[place]
            partials[row, free] = index.others[place]
        if not fits:
            continue
        partials[row, own] = index.rows[place]

        if depth + 1 < len(edges):
            depth += 1
            _choose(partials, row, edges, first_edge, index, order, stack, depth)
        else:
            for column in range(partials.shape[1]):
                found[count, column] = partials[row, column]
            count += 1
            if count == len(found):
                break
    return row, depth, count
