"""All events of a graph's edges, or of its vertices.

A run holds a slice of time, so a question about a period reads little else. Within it, rows lie in
tiles by key, so the events of one edge are found without reading the others. Events that never end
have runs of their own, since every later snapshot needs them.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain

import numpy as np

from gstar.model.arrays import Flags
from gstar.model.events import ALWAYS, NEVER, Events
from gstar.model.grouping import groups_of
from gstar.storage import tiles
from gstar.storage.records import Run
from gstar.storage.runs import Names, Runs, RunsDraft

SLICE_ROWS = 1 << 18
"""A run of this size is not merged again."""


class EventTable(Runs[Events]):
    kind = Events

    def within(self, start: int = ALWAYS, end: int = NEVER) -> list[Run]:
        """The runs that may have an event which lasts to `start` and begins no later than `end`."""
        return [run for run in self._own_runs(start) if run.stop[1] > start and run.first[0] <= end]

    def count(self) -> int:
        return sum(run.rows for run in self.runs())

    @property
    def is_empty(self) -> bool:
        return not (self.record.open or self.record.closed.count)


class EventDraft(EventTable, RunsDraft[Events]):
    def add(self, events: Events, slice_rows: int | None = None) -> None:
        size = slice_rows or SLICE_ROWS
        is_bulk = len(events) >= size
        for part, share in self._by_part(events):
            lasts = share.until == NEVER if share.shape.any() else np.zeros(len(share), np.bool_)
            for lasting in (False, True):
                if (lasts == lasting).any():
                    self._add(share[lasts == lasting], part, lasting, size, is_bulk)

    def _add(self, events: Events, part: int, lasting: bool, size: int, is_bulk: bool) -> None:
        """One part's share of a bulk is a slice of time already, however small."""

        def alike(run: Run) -> bool:
            return run.part == part and (run.stop[1] == NEVER) == lasting

        if not (is_bulk := is_bulk and 16 * len(events) >= size):
            events = self._merged(events, alike, size, None)
        if len(events) < size and not is_bulk:
            self.record.open.append(tiles.write_run(self.writing, events, part, False, True))
        else:
            slices = chain.from_iterable(map(_late_apart, _slices(events, len(events) // size)))
            self._add_closed([tiles.write_run(self.writing, s, part, False, False) for s in slices])

    def discard(
        self, runs: Sequence[Run], doomed: Callable[[Events], Flags], names: Names
    ) -> Iterator[Events]:
        """Delete the `doomed` events, judged by these attributes, and give them without any."""
        hit = [run for run in runs if doomed(self.raw([run], names)).any()]
        for events in self.take(hit):
            flags = doomed(events)
            self.add(events[~flags])
            yield events.bare()[flags]

    def take(self, runs: Sequence[Run]) -> Iterator[Events]:
        """Remove these runs, and give the events of each."""
        self.remove(runs)
        return (self.raw([run]) for run in runs)


def _slices(events: Events, count: int) -> Iterator[Events]:
    """About `count` equal slices of time; or, without times, of sequence numbers."""
    if count <= 1:
        return iter([events])
    order = events.sequence if events.time[0] == ALWAYS else events.time
    sample = np.sort(order[:: max(len(order) // (64 * count), 1)])
    limits = sample[np.arange(1, count) * len(sample) // count]
    return (events[rows] for rows in groups_of(limits.searchsorted(order).astype(np.int32)))


def _late_apart(events: Events) -> list[Events]:
    """A few rows from long before would make a slice meet every period since, and so be read for
    each, and on a cluster be copied to each group. They get a run of their own.
    """
    sample = np.sort(events.time[:: max(len(events) // 256, 1)])
    low = int(sample[len(sample) // 8])
    is_late = events.time < max(low - (int(sample[-1]) - low), ALWAYS)
    return [events[is_late], events[~is_late]] if is_late.any() else [events]
