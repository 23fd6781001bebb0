"""Three events on two or three vertices, close in time (Paranjape, Benson and Leskovec, WSDM 2017).

Call the first event a->b, and the third vertex c. The second event gives the motif's row in the
paper's grid, and the third its column:

    row       1     2     3     4     5     6
    second    c->b  b->c  c->a  a->c  b->a  a->b
    column    1     2     3     4     5     6
    third     a->b  b->a  a->c  c->a  b->c  c->b

A motif's *cell* is 6 (row - 1) + column - 1. Every motif is counted at its last event, from counts
of the ordered pairs of events in the window before it.

Counts go to a table by [group, cell]. `groups` gives each event's group; where it is empty, the
groups are vertices.
"""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from gstar import progress, threads
from gstar.algorithms.temporal.triangle_motifs import Pairs, count_triangles
from gstar.compiled import kernel
from gstar.errors import LimitError
from gstar.model.arrays import Ints, Longs
from gstar.model.grouping import index_by

SECONDS = ("cb", "bc", "ca", "ac", "ba", "ab")
THIRDS = ("ab", "ba", "ac", "ca", "bc", "cb")
EVENTS_A_TASK = 1 << 14
_WINDOWS_A_BLOCK = 4

_PAIR, _PRE, _MID, _POST = range(4)
"""Which of three events at one centre share their other end: all; the first two; the first and the
last; the last two."""


def cell_of(*events: str) -> int:
    """Of three events, each written as its two ends."""
    names = dict(zip(events[0], "ab", strict=True))
    second, third = ("".join(names.get(end, "c") for end in event) for event in events[1:])
    return 6 * SECONDS.index(second) + THIRDS.index(third)


def kind_of(cell: int) -> str:
    pairs = {frozenset(event) for event in ("ab", SECONDS[cell // 6], THIRDS[cell % 6])}
    return ("pair", "star", "triangle")[len(pairs) - 1]


def _star_cells() -> Longs:
    """By which events share an end, and whether each of the three comes into the centre, x."""
    cells = np.empty((4, 2, 2, 2), np.int64)
    for sharing, others in enumerate(("yyy", "yyz", "yzy", "zyy")):
        for inward in product((0, 1), repeat=3):
            events = (o + "x" if i else "x" + o for o, i in zip(others, inward, strict=True))
            cells[sharing, *inward] = cell_of(*events)
    return cells


def _triangle_cells() -> Longs:
    """By the *letter* of each event: 2 * its side (xy, xz, yz), plus 1 if it runs backwards."""
    letters, cells = ("xy", "yx", "xz", "zx", "yz", "zy"), np.zeros((6, 6, 6), np.int64)
    for three in product(range(6), repeat=3):
        if len({letter // 2 for letter in three}) == 3:
            cells[three] = cell_of(*(letters[letter] for letter in three))
    return cells


_STAR_CELLS, _TRIANGLE_CELLS = _star_cells(), _triangle_cells()


class _Block(NamedTuple):
    """Some events that follow one another, on vertices that are numbered afresh."""

    codes: Ints
    """Each vertex's own code."""
    ends: Ints
    offsets: Longs
    incidences: Ints
    pairs: Pairs


def count(
    src: Ints, dst: Ints, time: Longs, within: int, groups: Ints, size: int, thread_count: int
) -> Longs:
    """The events must be in order, without self-loops. `size` is the number of groups."""
    vertices = int(max(src.max(initial=0), dst.max(initial=0))) + 1
    tasks = list(_tasks(time, within))
    thread_count = max(min(thread_count, len(tasks)), 1)
    tables = [np.zeros((size, 36), np.int64) for _ in range(thread_count)]
    scratch = [
        (np.zeros((vertices, 5, 2), np.int64), np.full(vertices, -1, np.int32)) for _ in tables
    ]
    latest: dict[int, tuple[slice, _Block]] = {}

    def work(task: int) -> float:
        thread, (rows, first, share, shares) = task % thread_count, tasks[task]
        table, (tallies, marks) = tables[thread], scratch[thread]
        block = next((block for of, block in list(latest.values()) if of == rows), None)
        block = block or _block(src[rows], dst[rows], time[rows], marks)
        latest[thread] = rows, block
        bounds = [len(block.ends) * at // shares for at in (share, share + 1)]
        low, high = block.offsets.searchsorted(bounds).tolist()
        given = within, first, groups[rows], block.codes, low, high
        stars = block.offsets, block.incidences, block.ends, time[rows]
        bound = _count_stars(*stars, *given, _STAR_CELLS, tallies, table)  # type: ignore[arg-type]
        return bound + count_triangles(*block.pairs, *given, _TRIANGLE_CELLS, marks, table)  # type: ignore[arg-type]

    total = 0.0
    for done, bound in enumerate(threads.in_order(work, range(len(tasks)), thread_count, True)):
        progress.report("Counting", done + 1, len(tasks))
        total += bound
    if total >= 2**63:
        raise LimitError(
            "There may be over 2^63 motifs, too many to count. Use a shorter `within`."
        )
    return sum(tables[1:], tables[0])


def _tasks(time: Longs, within: int) -> Iterator[tuple[slice, int, int, int]]:
    """A block's rows, the first of them at which motifs count, and which of how many shares.

    A block is a few windows long, with one more before it. So it lacks most of the triangles whose
    sides are far apart in time. A long one is shared out by vertices.
    """
    first = 0
    while first < len(time):
        start = int(time.searchsorted(time[first] - within))
        ahead = int(time.searchsorted(time[first] + within, "right"))
        stop = min(first + max(EVENTS_A_TASK, _WINDOWS_A_BLOCK * (ahead - start)), len(time))
        shares = max((stop - first) // EVENTS_A_TASK, 1)
        yield from ((slice(start, stop), first - start, share, shares) for share in range(shares))
        first = stop


def _block(src: Ints, dst: Ints, time: Longs, marks: Ints) -> _Block:
    codes, ends = _renumbered(src, dst, marks)
    pairs = Pairs.of(ends[::2], ends[1::2], time, len(codes))
    return _Block(codes, ends, *index_by(ends, len(codes)), pairs)


@kernel
def _renumbered(src: Ints, dst: Ints, marks: Ints) -> tuple[Ints, Ints]:
    """The vertices as they first appear, and each event's two ends by their places among those."""
    codes, ends = np.empty(2 * len(src), np.int32), np.empty(2 * len(src), np.int32)
    found = 0
    for end in range(len(ends)):
        code = dst[end >> 1] if end & 1 else src[end >> 1]
        if marks[code] < 0:
            marks[code], codes[found] = found, code
            found += 1
        ends[end] = marks[code]
    for code in codes[:found]:
        marks[code] = -1
    return codes[:found].copy(), ends


@kernel
def _count_stars(
    offsets: Longs,
    incidences: Ints,
    ends: Ints,
    time: Longs,
    within: int,
    since: int,
    groups: Ints,
    codes: Ints,
    low: int,
    high: int,
    cells: Longs,
    tallies: Longs,
    table: Longs,
) -> float:
    """Stars and pairs at these centres, ending at event `since` or later. Returns a bound on them.

    An incidence is 2 * its event, plus 1 if that comes into the centre; so `ends[incidence ^ 1]` is
    its other end. For each such neighbour, `tallies` describes its events in the window, by whether
    they come in:

        [0, d]        how many there are
        [1 + e, d]    ordered pairs of them, the earlier one e and the later d
        [3 + e, d]    the sum, over those that are d, of all the centre's earlier events that are e

    `added` and `dropped` count the centre's events that have entered and left the window. With the
    last tally they give the pairs in which only one event is at the neighbour.
    """
    added, dropped = np.zeros(2, np.int64), np.zeros(2, np.int64)
    shared = np.zeros((2, 2), np.int64)
    """Ordered pairs with one other end, at any neighbour."""
    bound = 0.0
    for centre in range(low, high):
        tail, stop = offsets[centre], offsets[centre + 1]
        for head in range(tail, stop + 1):
            event = incidences[head] >> 1 if head < stop else 0
            while tail < head and (
                head == stop or time[event] - time[incidences[tail] >> 1] > within
            ):
                old, d = ends[incidences[tail] ^ 1], incidences[tail] & 1
                tallies[old, 0, d] -= 1
                for e in range(2):
                    tallies[old, 1 + d, e] -= tallies[old, 0, e]
                    shared[d, e] -= tallies[old, 0, e]
                    tallies[old, 3 + e, d] -= dropped[e]
                dropped[d] += 1
                tail += 1
            if head == stop:
                break

            other, last = ends[incidences[head] ^ 1], incidences[head] & 1
            if head - tail > 1 and event >= since:
                bound += float(head - tail) ** 2 / 2
                group = groups[event] if len(groups) else codes[centre]
                for e in range(2):
                    for d in range(2):
                        both = tallies[other, 1 + e, d]
                        second = tallies[other, 3 + e, d] - tallies[other, 0, d] * dropped[e]
                        first = (
                            tallies[other, 0, e] * (added[d] - (e == d)) - tallies[other, 3 + d, e]
                        )
                        if not (e and len(groups)):  # a pair is seen from both its ends
                            table[group, cells[_PAIR, e, d, last]] += both
                        table[group, cells[_PRE, e, d, last]] += shared[e, d] - both
                        table[group, cells[_MID, e, d, last]] += first - both
                        table[group, cells[_POST, e, d, last]] += second - both
            for e in range(2):
                tallies[other, 1 + e, last] += tallies[other, 0, e]
                shared[e, last] += tallies[other, 0, e]
                tallies[other, 3 + e, last] += added[e]
            tallies[other, 0, last] += 1
            added[last] += 1
    return bound
