"""With `event_id`, a row replaces the earlier event of its id.

An index finds that event without a scan. It is a table of events of its own, each of which points
at a real one: its key is a digest of the id, its time is the event's, and its `end` is the event's
key. An entry only says where to look, so one that outlives its event does no harm.
"""

from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gstar.compiled import kernel
from gstar.errors import InputError
from gstar.model.arrays import Longs
from gstar.model.events import INSTANT, Events
from gstar.model.matching import distinct
from gstar.model.versions import Versions
from gstar.storage.graph import Draft
from gstar.storage.pickers import with_keys

INDEX_ROWS = 1 << 22
"""Digests of text are in no order, so a look-up visits each run. Runs therefore grow this large."""


def supersede(draft: Draft, events: Events) -> tuple[Events, Events]:
    """Delete the stored events that these replace. Returns those, after the new ones that stand.

    A row with the time of the one that it replaces also takes its place among equal times, so a
    retry changes nothing.
    """
    name = draft.log.event_id
    assert name
    ids = _checked(events, name)
    entries = draft.event_ids.raw(draft.event_ids.runs(), (), with_keys(distinct(_keys(ids).keys)))
    times = np.unique(entries.time)
    runs = [
        run
        for run in (draft.edge_events.within(int(times[0])) if len(times) else [])
        if times.searchsorted(run.first[0]) < times.searchsorted(run.first[1], "right")
    ]
    old = draft.edge_events.strike(
        runs,
        with_keys(distinct(entries.end)),
        lambda found: (
            found.attributes[name].is_in(ids.implode()).fill_null(False).to_numpy()
            & ~found.committed
        ),
        [name],
    )
    if len(old) or ids.n_unique() < len(ids):
        events = _last_of_each(old, events, name)
    known = pl.DataFrame({"key": entries.keys, "time": entries.time, "edge": entries.end})
    fresh = _entries(events, name)
    if len(entries):
        wanted = pl.DataFrame({"key": fresh.keys, "time": fresh.time, "edge": fresh.end})
        fresh = fresh[~wanted.to_struct().is_in(known.to_struct().implode()).to_numpy()]
    draft.event_ids.add(fresh, INDEX_ROWS)
    return events, old


def _last_of_each(old: Events, new: Events, name: str) -> Events:
    rows = pl.DataFrame(
        {
            "id": pl.concat([old.attributes[name], new.attributes[name]]),
            "time": np.append(old.time, new.time),
            "sequence": np.append(old.sequence, new.sequence),
            "row": np.arange(-len(old), len(new)),
        }
    ).sort("id", maintain_order=True)
    moves = pl.any_horizontal(pl.col("id", "time").ne_missing(pl.col("id", "time").shift()))
    rows = rows.with_columns(sequence=pl.when(moves).then("sequence").forward_fill())
    rows = rows.filter(pl.col("id").is_last_distinct()).sort("row")
    return replace(new[rows["row"].to_numpy()], sequence=rows["sequence"].to_numpy(writable=True))


def reindex(draft: Draft) -> None:
    """Make the index anew, with one entry for each event."""
    index, name = draft.event_ids, draft.log.event_id
    index.remove(index.runs())
    for run in draft.edge_events.runs() if name else ():
        assert name
        events = draft.edge_events.raw([run], [name])
        has_id = ~events.committed & events.attributes[name].is_not_null().to_numpy()
        if has_id.any():
            index.add(_entries(events[has_id], name), INDEX_ROWS)


def _checked(events: Events, name: str) -> pl.Series:
    ids = events.attribute(name)
    if ids.has_nulls():
        raise InputError(
            f"{ids.null_count():,} of the rows have no {name}, which `event_id` names. Give each "
            "row one."
        )
    if ids.dtype not in (pl.Int64, pl.String):
        raise InputError(
            f"{name}, which `event_id` names, holds values such as {ids[0]!r}. Use integers or "
            "text."
        )
    return ids


def _entries(events: Events, name: str) -> Events:
    return Events.about(_keys(events.attributes[name]), events.time, 0, INSTANT, events.keys)


def _keys(ids: pl.Series) -> Versions:
    """An integer's low 60 bits, so that rising ids stay in order; or 44 bits of a text's hash."""
    if ids.dtype == pl.Int64:
        digests, half = ids.to_numpy(), 30
    else:
        content = np.frombuffer(ids.str.join("").cast(pl.Binary)[0], np.uint8)
        digests, half = _hashes(content, np.cumsum(ids.str.len_bytes().to_numpy(), dtype=int)), 22
    high, low = ((digests >> by & (1 << half) - 1).astype(np.int32) for by in (half, 0))
    return Versions.of(high, low)


@kernel
def _hashes(content: NDArray[np.uint8], ends: Longs) -> Longs:
    """FNV-1a of each text. The index is stored, and Polars' own hash changes between releases."""
    hashes = np.empty(len(ends), np.int64)
    for row in range(len(ends)):
        state = np.uint64(0xCBF29CE484222325)
        for at in range(ends[row - 1] if row else 0, ends[row]):
            state = (state ^ np.uint64(content[at])) * np.uint64(0x100000001B3)
        hashes[row] = state ^ state >> np.uint64(32)
    return hashes
