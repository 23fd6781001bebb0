"""Which versions share a run, so that reading one snapshot reads little else.

Time is cut into epochs, each ending when its births and deaths reach half of what was alive at its
start. Versions go together if they are born in one epoch and end in one epoch. A snapshot then
reads only what was alive at some time in its own epoch, which is at most twice its size.
"""

from collections.abc import Iterator

import numpy as np

from gstar.model.arrays import Ints, Longs
from gstar.model.matching import stable_order, starts
from gstar.model.versions import OPEN, Versions

LEAST_EPOCH_ROWS = 8192


def groups_of(labels: Ints | Longs) -> Iterator[Longs]:
    """The rows of each label, by ascending label."""
    if len(labels):
        order = stable_order(labels)
        yield from np.split(order, np.flatnonzero(starts(labels[order]))[1:])  # type: ignore[arg-type]


def arrange(rows: Versions) -> Iterator[Versions]:
    """The rows in groups. No group mixes versions that have ended with ones that have not."""
    if not len(rows):
        return
    is_open = rows.stop == OPEN
    origin = int(rows.first.min())
    span = max(int(rows.first.max()), int(rows.stop.max(where=~is_open, initial=0))) + 1 - origin
    first, stop = rows.first - origin, np.minimum(rows.stop - origin, span)
    epoch = _epochs(np.bincount(first, minlength=span), np.bincount(stop, minlength=span)[:span])
    count = int(epoch[-1]) + 1
    labels = epoch[first] * (count + 1) + np.where(is_open, count, epoch[stop - 1])
    if labels.min() == labels.max():
        yield rows
    else:
        yield from (rows[group] for group in groups_of(labels))


def _epochs(born: Longs, ended: Longs) -> Longs:
    alive, change = np.cumsum(born - ended), np.cumsum(born + ended)
    begins = np.zeros(len(born), np.int64)
    start = 0
    while True:
        limit = change[start] + max(alive[start] // 2, LEAST_EPOCH_ROWS)
        start = int(np.searchsorted(change, limit, "right"))
        if start == len(born):
            return np.cumsum(begins)
        begins[start] = 1
