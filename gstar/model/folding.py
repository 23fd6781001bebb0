"""Overlapping events of one edge become versions that do not overlap.

events    |--- 5 ---------|              combine = sum
                |--- 2 --------|
versions  |- 5 -|--- 7 ---|- 2-|
"""

from dataclasses import replace

import numpy as np

from gstar.compiled import inline, kernel
from gstar.errors import LimitError
from gstar.model.arrays import Floats, Ints
from gstar.model.matching import stable_order
from gstar.model.versions import OPEN, Versions

_LAST, _SUM, _MIN, _MAX = range(4)
_CODES = {"last": _LAST, "sum": _SUM, "min": _MIN, "max": _MAX}


def fold(events: Versions, combine: str = "last") -> Versions:
    """Events must be by key, then `first`. Of those alive, the last gives the attributes."""
    events = events[events.first < events.stop]
    weighted = events.weight is not None or combine == "sum"
    weights = events.weights if weighted else np.empty(0)
    rows, first, stop = np.empty((3, 2 * len(events)), np.int32)
    weight = np.empty(2 * len(weights))
    arrays = *events.pairs, events.first, events.stop, weights
    count = _fold(*arrays, _CODES[combine], bool(events.attributes), rows, first, stop, weight)
    rows = rows[:count]
    if combine == "sum" and not np.isfinite(weight[:count]).all():
        raise LimitError(
            "The weights of an edge add up to more than 1.8e308, the largest number. Scale them "
            "down, or use another `combine`."
        )
    attributes = {name: values[rows] for name, values in events.attributes.items()}
    lives = first[:count].copy(), stop[:count].copy()
    folded = Versions(events.src[rows], events.dst[rows], *lives, None, attributes)
    folded = replace(folded, weight=weight[:count]) if weighted else folded
    return folded.coalesced() if attributes else folded


def united(rows: Versions, combine: str = "last") -> Versions:
    """`fold` for rows in any order."""
    return fold(rows[stable_order(rows.src, rows.dst, rows.first)], combine)


@inline
def _combined(combine: int, old: float, new: float) -> float:
    if combine == _LAST:
        return new
    return old + new if combine == _SUM else min(old, new) if combine == _MIN else max(old, new)


@kernel
def _fold(
    src: Ints,
    dst: Ints,
    enter: Ints,
    leave: Ints,
    weights: Floats,
    combine: int,
    by_event: bool,
    rows: Ints,
    first: Ints,
    stop: Ints,
    weight: Floats,
) -> int:
    """`alive` lists the events in force, oldest first; neighbours that leave together are
    merged.
    """
    alive, values = np.empty(len(src), np.int32), np.empty(len(src))
    event = count = 0
    while event < len(src):
        start, key_start, now, held = event, count, enter[event], 0
        while now != OPEN:
            while event < len(src) and src[event] == src[start] and dst[event] == dst[start]:
                if enter[event] != now:
                    break
                value = weights[event] if len(weights) else 1.0
                if held and leave[alive[held - 1]] == leave[event]:
                    held -= 1
                    value = _combined(combine, values[held], value)
                alive[held], values[held] = event, value
                held += 1
                event += 1
            more = event < len(src) and src[event] == src[start] and dst[event] == dst[start]
            until, kept, total = enter[event] if more else OPEN, 0, 0.0
            for place in range(held):
                if leave[alive[place]] > now:
                    until = min(until, leave[alive[place]])
                    total = _combined(combine, total, values[place]) if kept else values[place]
                    alive[kept], values[kept] = alive[place], values[place]
                    kept += 1
            held = kept
            if held:
                same = count > key_start and stop[count - 1] == now
                same = same and not (len(weights) and weight[count - 1] != total)
                if not same or (by_event and rows[count - 1] != alive[held - 1]):
                    rows[count], first[count] = alive[held - 1], now
                    if len(weights):
                        weight[count] = total
                    count += 1
                stop[count - 1] = until
            now = until
    return count
