"""Events become versions: each gets a lifetime, removals cut that short, and the rest merge."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from gstar.compiled import kernel
from gstar.cutting.boundaries import Boundaries
from gstar.model.arrays import Flags, Floats, Ints, Longs
from gstar.model.events import INTERVAL, NEVER, REMOVE, Events
from gstar.model.folding import fold, united
from gstar.model.matching import stable_order, starts
from gstar.model.versions import OPEN, Versions

_EVERY_LAYER = 0
"""The code of a null layer. A removal that names none ends the events of all."""


class Departures(NamedTuple):
    """When vertices go. Each ends all that came before it, of the vertex and of its edges."""

    removals: Events
    positions: Ints
    """The first that no longer has the vertex."""


@dataclass(frozen=True)
class Cutter:
    boundaries: Boundaries
    combine: str = "last"
    layer: str | None = None

    def edges(
        self,
        events: Events,
        departures: Departures | None,
        earlier: Versions | None = None,
        shown: Collection[str] | None = None,
    ) -> Versions:
        """`events` must be all that count for their keys, but for those merged in `earlier`.

        The versions have the `shown` attributes, by default all; and weights, unless that is none.
        """
        enter, leave = self.lifetimes(events, departures)
        attributes = {n: v for n, v in events.attributes.items() if shown is None or n in shown}
        weight = weights_of(events, self.combine) if shown is None or shown else None
        rows = Versions(*events.pairs, enter, leave, weight, attributes)
        if weight is None and not attributes and earlier is None and self.combine == "last":
            return united(rows)  # no event can win over another
        rows = _sorted(rows, events, enter)
        if earlier is not None and len(earlier):
            rows = Versions.concat([earlier, rows])
            rows = rows[stable_order(*rows.pairs)]
        return fold(rows, "sum" if self.combine == "count" else self.combine)

    def lifetimes(self, events: Events, departures: Departures | None) -> tuple[Ints, Ints]:
        enter, leave = self.boundaries.lifetimes(events)
        if (removes := events.removes).any():
            layers = np.zeros(len(events), np.int32)
            if self.layer in events.attributes:
                ranks = events.attributes[self.layer].rank("dense").fill_null(_EVERY_LAYER)
                layers = ranks.cast(pl.Int32).to_numpy(writable=True)
            if (order := _in_order(events, enter)) is None:
                order = np.arange(len(events))
            _end_at_removals(order, *events.pairs, removes, layers, enter, leave)
        if departures is not None and len(departures.removals):
            for end in events.pairs:
                _end_at_departures(events, end, departures, leave)
        return enter, leave

    def departures(self, events: Events) -> Departures:
        """From vertices' events: their removals, and the ends of their lifetimes.

        Intervals that touch are one lifetime, as in a table with a row for each change.
        """
        bare = events.bare()
        removals, lives = bare[bare.removes], bare[bare.has_end]
        lives = lives[stable_order(lives.src, lives.time)] if len(lives) else lives
        table = pl.DataFrame({"vertex": lives.src, "until": lives.until})
        until = table.select(pl.col("until").cum_max().over("vertex")).to_series().to_numpy()
        is_last = np.ones(len(lives), np.bool_)
        is_last[:-1] = (lives.src[1:] != lives.src[:-1]) | (lives.time[1:] > until[:-1])
        is_last &= until != NEVER
        lasts, until = lives[is_last], until[is_last]
        whole = Events.about(lasts, lasts.time, lasts.sequence, INTERVAL, until)
        positions = self.boundaries.lifetimes(removals)[0], self.boundaries.lifetimes(whole)[1]
        ended = Events.about(lasts, until - 1, NEVER, REMOVE)
        return Departures(Events.concat([removals, ended]), np.concatenate(positions))

    def vertices(self, events: Events) -> Versions:
        """The vertices that these events declare. An attribute holds until another is given."""
        enter, leave = self.boundaries.lifetimes(events)
        if len(events):
            _end_at_departures(events, events.src, self.departures(events), leave)
        leave[events.removes] = 0
        rows = Versions(*events.pairs, enter, leave, None, events.attributes)
        return fold(_sorted(rows, events, enter), "fill")


def weights_of(events: Events, combine: str) -> Floats | None:
    """Under `count` each event weighs 1, though a commit still sets the weight."""
    if combine != "count" or events.weight is None:
        return events.weight
    return np.where(events.committed, events.weight, 1.0)


def with_declared(present: Versions, declared: Versions) -> Versions:
    """Vertices that are at edges or declared, with the attributes of the declared."""
    if not len(declared):
        return present
    rows = Versions.concat([declared, present])
    return fold(rows[stable_order(rows.src)], "fill")


def in_order(events: Events) -> Events:
    """By key, time and sequence number."""
    order = _in_order(events, None)
    return events if order is None else events[order]


def _sorted(rows: Versions, events: Events, enter: Ints) -> Versions:
    order = _in_order(events, enter)
    return rows if order is None else rows[order]


def _in_order(events: Events, enter: Ints | None) -> Longs | None:
    """The rows by key, then by position, time and sequence number; None if that is how they lie.

    Stored events and most files are in order of time already, so only keys that are not are sorted
    again.
    """
    by_key = events.key_order()
    again = ~starts(events.keys if by_key is None else events.keys[by_key])
    if not len(later := np.flatnonzero(again)):
        return by_key
    order = np.arange(len(events)) if by_key is None else by_key
    ahead, behind = order[later - 1], order[later]
    columns: list[Any] = [*([] if enter is None else [enter]), events.time, events.sequence]
    wrong = np.zeros(len(later), np.bool_)
    for column in reversed(columns):
        before, after = column[ahead], column[behind]
        wrong = (before > after) | ((before == after) & wrong)
    if not wrong.any():
        return by_key
    groups = np.cumsum(~again, dtype=np.int64)
    is_mixed = np.zeros(groups[-1] + 1, np.bool_)
    is_mixed[groups[later[wrong]]] = True
    places = np.flatnonzero(is_mixed[groups])
    rows = order[places]
    order[places] = rows[stable_order(groups[places], *(column[rows] for column in columns))]
    return order


def _end_at_departures(events: Events, vertices: Ints, departures: Departures, leave: Ints) -> None:
    """Each event leaves no later than the next departure of its vertex."""
    removals = departures.removals
    if not len(rows := np.flatnonzero(np.isin(vertices, removals.src))):
        return
    codes = np.append(vertices[rows], removals.src)
    times = np.append(events.time[rows], removals.time)
    order = stable_order(codes, times, np.append(events.sequence[rows], removals.sequence))
    positions = np.append(leave[rows], departures.positions)
    is_removal = np.arange(len(codes)) >= len(rows)
    zeros, limits = np.zeros_like(codes), positions.copy()
    _end_at_removals(order, codes, zeros, is_removal, zeros, positions, limits)
    leave[rows] = limits[: len(rows)]


@kernel
def _end_at_removals(
    order: Longs, src: Ints, dst: Ints, removes: Flags, layers: Ints, enter: Ints, leave: Ints
) -> None:
    """Goes back in time through each key, remembering for each layer where the next removal enters.

    `owner` says for which key a layer's entry holds, so that the table need not be cleared.
    """
    removal = np.full(layers.max() + 1, OPEN, np.int32)
    owner = np.full(len(removal), -1, np.int64)
    for step in range(len(order) - 1, -1, -1):
        row = order[step]
        key = np.int64(src[row]) << 32 | dst[row]
        for layer in (np.int32(_EVERY_LAYER), layers[row]):
            if owner[layer] != key:
                owner[layer], removal[layer] = key, OPEN
        if removes[row]:
            removal[layers[row]] = min(removal[layers[row]], enter[row])
            leave[row] = 0
        else:
            leave[row] = min(leave[row], removal[_EVERY_LAYER], removal[layers[row]])
