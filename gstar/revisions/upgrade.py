"""Gives a timed graph of format 1 the events that its later snapshots will be cut from.

Format 1 kept only the rows that an append needed, as the note `pending`: those that count in the
last period, or in a cumulative graph or a log those that happen in it. For the rest, these two
relied on the snapshot before. So its edges are *carried*: each becomes one hidden event.

    snapshots    ...  G6  |      G7      |  G8, G9
                  fixed   | last period  |  commits
    events        carried | pending      |  edits, all as G9's
                        since

No snapshot changes.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import msgspec
import numpy as np
import polars as pl

from gstar import progress
from gstar.cutting.cutter import Cutter
from gstar.model.arrays import Flags, Floats, Longs
from gstar.model.attributes import layer_among
from gstar.model.events import (
    ADD,
    ALWAYS,
    COMMITTED,
    INSTANT,
    INTERVAL,
    NEVER,
    REMOVE,
    SPELL,
    Events,
)
from gstar.model.matching import distinct, match
from gstar.model.versions import Versions
from gstar.revisions.main_line import cadence_of, periods_of, windows_of
from gstar.revisions.revision import with_attributes
from gstar.storage import codec, edits, tiles
from gstar.storage.graph import Draft
from gstar.storage.pickers import touching, with_keys
from gstar.storage.records import Snapshot
from gstar.storage.table import Table

PIECE_ROWS = 1 << 19
"""About so many edges, or pending rows, become events at once."""
_NO_END = 2**62


def make_events(draft: Draft, last: Snapshot, shape: list[str]) -> None:
    """The log must have its options and its span. `last` is the snapshot of the last period, and
    `shape` says which of end and action the rows had.
    """
    log, cadence = draft.log, cadence_of(draft.log)
    pending = codec.unpack_table(draft.note("pending") or codec.pack_table(pl.DataFrame()))
    assert log.span
    times = pending.select(pl.selectors.by_name("time", "end", require_all=False))
    if cadence.zone:
        log.times = "dates"
    elif cadence.is_fractional or pl.Float64 in (*times.dtypes, pl.Series(log.span[1:]).dtype):
        log.times = "fractions"
    else:
        log.times = "ticks"
    if "action" not in shape:  # a removal ended the edge in every layer, and must go on doing so
        log.layer = layer_among(draft.manifest.edges.schema)
    log.end = last.end

    has_commits = draft.manifest.head != last.number
    since = periods_of([last], cadence).reaches[0].item()
    if last.parent or log.span[0] < since:
        log.since = since
        log.closed = last.end if has_commits else last.start
        log.fixed = last.parent or 0

    for rows in pending.iter_slices(PIECE_ROWS):
        progress.check()
        edits.add_events(draft, _from_pending(draft, rows))
    del pending, times
    if last.parent and not log.window and "end" not in shape:
        _carry(draft, last, ADD if "action" in shape else INSTANT)
    _declare(draft, draft.manifest.head if last.dropped else last.number)
    if has_commits:
        _record_commits(draft, last)
    for note in ("pending", "declared"):
        draft.writing.set_note(draft.manifest.notes, note, None)


def _from_pending(draft: Draft, rows: pl.DataFrame) -> Events:
    log, count = draft.log, rows.height
    end, shape = np.zeros(count, np.int64), np.full(count, INSTANT, np.int8)
    if "action" in rows.columns:
        shape[:] = np.where(rows["action"].to_numpy(), REMOVE, ADD)
    if "end" in rows.columns:
        assert log.span
        numbers = rows["end"].to_numpy()
        end = np.where(numbers >= _NO_END, NEVER, log.clock.times(numbers))
        # GEXF's ends were moved on by one. Past the span, that could make another period.
        is_moved = (end > log.clock.time(log.span[1])) & (end != NEVER)
        shape[:] = np.where(is_moved, SPELL, INTERVAL)
        end -= is_moved
    weight = None
    if "weight" in rows.columns:
        weight = rows["weight"].cast(pl.Float64).fill_null(1.0).to_numpy(writable=True)
    attributes = {
        name: rows[f"@{name}"].cast(kind).alias(name)
        for name, kind in draft.edge_attributes.items()
        if f"@{name}" in rows.columns
    }
    src, dst, time = (rows[name].to_numpy(writable=True) for name in ("src", "dst", "time"))
    sequence = log.sequence + np.arange(count)
    log.sequence += count
    return Events(src, dst, log.clock.times(time), end, sequence, shape, weight, attributes)


def _carry(draft: Draft, last: Snapshot, shape: int) -> None:
    log, before = draft.log, draft.snapshot(last.parent or 0)
    assert log.since is not None
    time, sequence = log.clock.time(log.since) - 1, COMMITTED + log.sequence
    log.sequence += 1

    def carry(rows: Versions) -> None:
        edits.add_events(draft, Events.about(rows, time, sequence, shape))
        log.carried += len(rows)

    for rows in _pieces(draft.edge_table, before.number):
        carry(rows)
    if before.dropped and not last.dropped:  # what lived in it alone is gone, and is worked out
        keys = draft.edge_table.changed_keys(before.number, last.number)
        for some in np.array_split(keys, len(keys) // PIECE_ROWS + 1):
            carry(_lacking(draft, last, some))


def _pieces(table: Table, snapshot: int) -> Iterator[Versions]:
    """The edges of a snapshot, by ranges of sources."""
    runs = table.runs_of(np.array([snapshot]))
    boxes = sorted((t.src, t.rows) for run in runs for t in tiles.tiles_of(table.reading, run))
    if not boxes:
        return
    pieces = np.cumsum([rows for _, rows in boxes]) // PIECE_ROWS
    limits = {boxes[at][0][0] for at in np.flatnonzero(np.diff(pieces, prepend=-1))}
    limits.add(max(high for (_, high), _ in boxes) + 1)
    for done, (low, high) in enumerate(pairwise(sorted(limits))):
        progress.report("Migrating", done, len(limits) - 1)
        yield table.at(snapshot, touching(np.arange(low, high, dtype=np.int32), into=False))


def _cut(draft: Draft, last: Snapshot, keys: Longs) -> Versions:
    """What the events make of these edges in the last period."""
    log, table = draft.log, draft.edge_events
    cutter = Cutter(windows_of([last], cadence_of(log), log.clock), log.combine, log.layer)
    return cutter.edges(table.raw(table.runs(), None, with_keys(keys)), None)


def _lacking(draft: Draft, last: Snapshot, keys: Longs) -> Versions:
    """What must come before the events of these edges, to give the weights of the last period."""
    stored, cut = draft.edge_table.at(last.number, with_keys(keys)), _cut(draft, last, keys)
    places = match(stored.pairs, cut.pairs)
    made = np.append(cut.weights, 0.0)[places]
    differs = (places < 0) | ~_are_close(stored.weights, made)
    if draft.log.combine in ("sum", "count"):
        stored = replace(stored, weight=stored.weights - made)
    return stored[differs]


def _declare(draft: Draft, snapshot: int) -> None:
    """Its vertices that do not just follow from its edges become events."""
    rows, log = draft.vertex_table.at(snapshot), draft.log
    follows = np.zeros(len(draft.ids()), np.bool_)
    for edges in _pieces(draft.edge_table, snapshot):
        follows[edges.src] = follows[edges.dst] = True
    follows[with_attributes(rows).src] = False
    if note := draft.note("declared"):
        follows[draft.ids().find(codec.unpack_table(note)["vertex"])] = False
    edits.add_vertex_events(
        draft, Events.about(rows[~follows[rows.src]], ALWAYS, log.sequence, ADD)
    )
    log.sequence += 1


def _record_commits(draft: Draft, last: Snapshot) -> None:
    """All that happened between the last period and the head becomes the head's edits."""
    head = msgspec.structs.replace(draft.snapshot(draft.manifest.head))
    edges, vertices = draft.edge_table, draft.vertex_table
    if last.dropped:
        events = draft.edge_events
        keys = distinct(edges.at(head.number).keys, events.raw(events.runs(), ()).keys)
        old_edges = _cut(draft, last, keys)
        old_vertices = Versions.of(np.unique(np.concatenate(old_edges.pairs)))
        removed = old_vertices[~np.isin(old_vertices.src, vertices.at(head.number).src)]
        vertex_edit = removed, removed[:0]
    else:
        keys = edges.changed_keys(last.number, head.number)
        old_edges = edges.at(last.number, with_keys(keys))
        pick = with_keys(vertices.changed_keys(last.number, head.number))
        vertex_edit = _differing(vertices.at(last.number, pick), vertices.at(head.number, pick))
        removed = _removed(*vertex_edit)
    # Format 1 merged attributes in another way, so a cut's may differ where no commit set them.
    by_weight = last.dropped and draft.log.combine != "last"
    edge_edit = _differing(old_edges, edges.at(head.number, with_keys(keys)), by_weight)
    edits.record(draft, head, edge_edit, vertex_edit, removed)
    draft.record([head, *(draft.snapshot(n) for n in range(head.number + 1, draft.tip + 1))])


def _differing(old: Versions, new: Versions, by_weight: bool = False) -> edits.Edit:
    places = match(old.pairs, new.pairs)
    ours = np.flatnonzero(places >= 0)
    before, after = old[ours], new[places[ours]]
    same = ours[
        _are_close(before.weights, after.weights) if by_weight else before.same_values(after)
    ]
    return (
        old[np.delete(np.arange(len(old)), same)],
        new[np.delete(np.arange(len(new)), places[same])],
    )


def _removed(old: Versions, new: Versions) -> Versions:
    return old[match(old.pairs, new.pairs) < 0]


def _are_close(one: Floats, other: Floats) -> Flags:
    """Sums may differ in their last digits."""
    return np.isclose(one, other, rtol=1e-12, atol=0)
