"""What a listener lacks of an answer, worked out from its cursor and the graph's journal.

The store keeps nothing for a listener. Its *cursor* says which write it has seen and which
snapshots it holds, so it can come back at any time, to any process. A snapshot is *due* if the
views select it, and the listener does not hold it as it now is.
"""

import base64
from typing import Annotated, NamedTuple

import msgspec
import numpy as np
import polars as pl
import xxhash

from gstar.errors import InputError
from gstar.model.arrays import Flags, Longs
from gstar.model.events import NEVER
from gstar.model.selectors import MAX_SNAPSHOTS
from gstar.model.source import Selection
from gstar.operations.algorithms import ALGORITHMS
from gstar.operations.outcomes import Notice
from gstar.operations.reductions import REDUCTIONS
from gstar.operations.requests import Request
from gstar.operations.tables import LISTINGS, TABLES
from gstar.query import execute
from gstar.query.views.cuts import NewCut
from gstar.query.views.derived import Derived, chain_of
from gstar.query.views.recutting import cut_under, graph_under
from gstar.storage import journal
from gstar.storage.graph import StoredGraph
from gstar.storage.records import JournalEntry
from gstar.storage.transactions import Reading

TABLE_ROWS = 500_000
"""Snapshots share a table until it may have this many rows."""
CURSOR_BOUNDS = 8192
"""A cursor must fit in a header. One that would have more bounds makes everything due."""

_BY_SNAPSHOT = ("rows", "summary", "top", "trajectory", "path", "movers")
_OF_STORED_SNAPSHOTS = ("select", "subgraph", "ego")
"""The views that never read events."""
_NONE = np.empty(0, np.int64)

Bounds = list[Annotated[int, msgspec.Meta(ge=0, le=MAX_SNAPSHOTS + 1)]]
"""A set of snapshots, as the first and the stop of each stretch."""


class Cursor(msgspec.Struct, array_like=True):
    identity: Annotated[int, msgspec.Meta(ge=0)]
    mark: journal.Mark
    form: int = 0
    """A hash of the request, and of what decides the columns and the numbering of its answer."""
    members: list[tuple[int, int]] = []
    """For each view that unites snapshots, how many there are, and a hash of their numbers."""
    held: Bounds = []
    owed: Bounds = []
    """Due, but left for the next tables."""
    sent: Annotated[int, msgspec.Meta(ge=0, le=MAX_SNAPSHOTS)] = 0
    """The next table starts after this snapshot, so that steady writes starve none."""

    @classmethod
    def of(cls, id: str) -> "Cursor":
        try:
            return msgspec.msgpack.decode(base64.urlsafe_b64decode(id), type=cls)
        except (ValueError, TypeError, msgspec.DecodeError):
            raise InputError(
                f"{id!r:.60} is not the id of a notice. Leave it out, to start with the whole "
                "answer."
            ) from None

    @property
    def id(self) -> str:
        return base64.urlsafe_b64encode(msgspec.msgpack.encode(self)).decode()


class Look(NamedTuple):
    id: str
    """Where the listener stands afterwards."""
    notice: Notice | None = None
    """None if it lacks nothing."""
    request: Request | None = None
    """Gives the rows that go with the notice."""


def look(reading: Reading, request: Request, after: str | None) -> Look:
    old = None if after is None else Cursor.of(after)
    identity = request.pin[0] if request.pin else old.identity if old else None
    pin = None if identity is None else (identity, MAX_SNAPSHOTS)
    request = msgspec.structs.replace(request, pin=pin, explain=False)
    selection = execute.selection_of(reading, request)
    graph, numbers = graph_under(selection.source), selection.numbers

    unions = [view for view in chain_of(selection.source) if view.renumbers][::-1]
    members = [_members(view) for view in unions]
    new = Cursor(
        graph.manifest.identity,
        journal.latest(graph.manifest.journal),
        _form(selection, request),
        [(len(some), _hash(some)) for some in members],
    )
    entries = None
    held = due = _NONE
    if old and _continues(old, new, members):
        entries = journal.since(graph.manifest.journal, old.mark)
    if old and entries is not None:
        revised = _revised(selection, request, entries)
        for view, some, (count, _) in zip(unions, members, old.members, strict=True):
            revised = _uniting(view, np.union1d(np.intersect1d(revised, some), some[count:]))
        held = _numbers(old.held)
        stale = np.isin(numbers, revised) | np.isin(numbers, _numbers(old.owed))
        due = numbers[stale | ~np.isin(numbers, held)]
    is_whole = entries is None
    dropped = np.setdiff1d(held, numbers)

    if not (is_whole or len(due) or len(dropped) or (entries and _sees_any_write(request))):
        new.held = _bounds(held)
        return Look(new.id)
    if not _is_by_snapshot(selection, request):
        return _all_at_once(new, request, numbers)

    due = numbers if is_whole else due
    if request.reduction.name == "movers":
        sent, asked = _with_neighbours(selection, np.union1d(due, dropped))
    else:
        sent = asked = _share(selection, request, due, old.sent if old and not is_whole else 0)
    owed = np.setdiff1d(due, sent)
    new.held = _bounds(np.union1d(np.setdiff1d(held, dropped), sent))
    new.owed = _bounds(owed)
    new.sent = int(sent[-1]) if len(owed) else 0
    if len(new.held) + len(new.owed) > CURSOR_BOUNDS:
        return _all_at_once(new, request, numbers)
    notice = Notice(new.id, is_whole, sent.tolist(), dropped.tolist(), bool(len(owed)))
    return Look(notice.id, notice, msgspec.structs.replace(request, only=asked.tolist()))


def _all_at_once(cursor: Cursor, request: Request, numbers: Longs) -> Look:
    held = _bounds(numbers)
    held = held if len(held) <= CURSOR_BOUNDS else []
    id = msgspec.structs.replace(cursor, held=held, owed=[], sent=0).id
    return Look(id, Notice(id, True, numbers.tolist(), [], False), request)


def _continues(old: Cursor, new: Cursor, members: list[Longs]) -> bool:
    """Whether the listener's rows have the same columns, and its snapshots the same numbers."""
    if (old.identity, old.form, len(old.members)) != (new.identity, new.form, len(members)):
        return False
    pairs = zip(old.members, members, strict=True)
    return all(_hash(some[:count]) == digest for (count, digest), some in pairs)


def _form(selection: Selection, request: Request) -> int:
    graph, cut = graph_under(selection.source), cut_under(selection.source)
    first_period = cut.snapshots()["start"].head(1 if isinstance(cut, NewCut) else 0)
    facts = (
        (request.views, request.question, request.reduction, request.only),
        (graph.manifest.format, graph.layer, graph.log.clock, cut.clock, cut.rule),
        (graph.edge_attributes, graph.vertex_attributes),
        graph.ids().decode(np.empty(0, np.int32)).dtype,
        selection.dated(selection.table[:0, ["snapshot"]]).schema,
        first_period.to_physical().to_list(),
    )
    return xxhash.xxh3_64_intdigest(ascii(facts).encode())


def _revised(selection: Selection, request: Request, entries: list[JournalEntry]) -> Longs:
    """The snapshots of the cut under the views that these writes may have changed."""
    cut = cut_under(selection.source)
    numbers = cut.snapshots()["snapshot"].to_numpy()
    time = min((entry.time for entry in entries), default=NEVER)
    if isinstance(cut, NewCut):
        return numbers[cut.ending_after(time)] if time < NEVER else _NONE
    flags = np.zeros(len(numbers), np.bool_)
    for entry in entries:
        flags[slice(*numbers.searchsorted([entry.low, entry.high + 1]))] = True
    if time < NEVER and any(view.name not in _OF_STORED_SNAPSHOTS for view in request.views):
        flags |= _reached(cut.base, numbers, time)
    return numbers[flags]


def _reached(graph: StoredGraph, numbers: Longs, time: int) -> Flags:
    """The stored snapshots in which an event of this time may count, though they show no change."""
    log = graph.log
    if not log.every:  # a new file's events count only in its own snapshot
        return np.full(len(numbers), log.detached)
    for snapshot in graph.backwards():
        if snapshot.main and snapshot.end is not None and log.clock.time(snapshot.end) <= time:
            return numbers > snapshot.number
    return numbers > 0


def _members(view: Derived) -> Longs:
    """The snapshots that `rolling` or `expanding` unites."""
    own = view.snapshots()["snapshot"].to_numpy()
    return np.union1d(view.stored(own), view.extremes(own)[1])


def _uniting(view: Derived, members: Longs) -> Longs:
    """Its snapshots that unite any of these."""
    own = view.snapshots()["snapshot"].to_numpy()
    first, last = view.extremes(own)
    return own[members.searchsorted(first) < members.searchsorted(last, "right")]


def _sees_any_write(request: Request) -> bool:
    """Whether the answer can change while the selected snapshots do not."""
    name = request.question.name
    if name in ALGORITHMS:
        return ALGORITHMS[name].follows_time
    if name == "match":
        return request.question.arguments.get("within") is not None
    return name not in ("edges", "vertices", "statistics", "run", "classic")


def _is_by_snapshot(selection: Selection, request: Request) -> bool:
    """Whether a snapshot's rows can be had without the rest of the answer."""
    name = request.question.name
    if _sees_any_write(request) or request.reduction.name not in _BY_SNAPSHOT:
        return False
    return (
        name in TABLES or name in LISTINGS or not execute.computation_of(selection, request).chained
    )


def _with_neighbours(selection: Selection, changed: Longs) -> tuple[Longs, Longs]:
    """Movers compare with the snapshot before. Returns those to send, and those to ask for."""
    numbers, main = selection.numbers, selection.main_line().numbers
    sent = numbers[numbers >= changed[0]] if len(changed) else _NONE
    return sent, np.union1d(main[main < sent[0]][-1:], sent) if len(sent) else sent


def _share(selection: Selection, request: Request, due: Longs, after: int) -> Longs:
    """Those of the due snapshots that go in the next table: at least one."""
    due = due[due > after] if (due > after).any() else due
    reduction, question = request.reduction, request.question.name
    if reduction.name not in ("rows", "top") or question in TABLES:
        return due
    sizes = selection.only(due).table["edges" if question in ("edges", "match") else "vertices"]
    if reduction.name == "top":
        sizes = sizes.clip(0, REDUCTIONS["top"].checked(reduction.arguments)["k"])
    return due[: max(int((sizes.cast(pl.Int64).cum_sum() <= TABLE_ROWS).sum()), 1)]


def _hash(numbers: Longs) -> int:
    return xxhash.xxh3_64_intdigest(numbers.astype("<i8").tobytes())


def _bounds(numbers: Longs) -> list[int]:
    return np.setxor1d(numbers, numbers + 1, assume_unique=True).tolist()  # type: ignore[no-any-return]


def _numbers(bounds: list[int]) -> Longs:
    every = np.arange(min(bounds, default=0), max(bounds, default=0))
    return every[np.searchsorted(bounds, every, "right") % 2 == 1]  # type: ignore[no-any-return]
