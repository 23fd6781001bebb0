"""All versions of a graph's edges, or of its vertices, each stored once.

A commit never rewrites old data. It adds a run of new versions, and a run of *endings* that name
earlier versions by (src, dst, first) and give their `stop`:

    G1 adds a>b, a>c      versions  (a>b, 1, OPEN) (a>c, 1, OPEN)
    G2 removes a>c        endings   (a>c, 1, 2)
    G3 reweighs a>b       endings   (a>b, 1, 3)        versions  (a>b, 3, OPEN)

Small runs merge geometrically. Once a sixth of a part's open versions have ended, they *retire*
to closed runs, which a query of later snapshots never reads.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from gstar.model.arrays import Ints, Longs
from gstar.model.attributes import TYPES, conform
from gstar.model.grouping import groups_of
from gstar.model.matching import distinct, ends_of, match
from gstar.model.versions import OPEN, Versions
from gstar.storage import tiles
from gstar.storage.arrangement import arrange
from gstar.storage.records import Run, TableRecord
from gstar.storage.tally import Tally
from gstar.storage.transactions import Reading, Writing

SETTLED_ROWS = 1 << 18
"""A run of this size is not merged again."""
LEAST_RETIRED_ROWS = 4096


class Table:
    def __init__(
        self,
        reading: Reading,
        record: TableRecord,
        parts: set[int] | None = None,
        tally: Tally | None = None,
    ) -> None:
        self.reading, self.record, self._only = reading, record, parts
        self._tally = tally

    @property
    def schema(self) -> dict[str, pl.DataType]:
        return {name: TYPES[kind] for name, kind in self.record.schema.items()}

    def runs(self, since: int = 0) -> list[Run]:
        """The runs; at least those that matter to snapshot `since` or later ones."""
        if since >= self.record.closed_stop:
            return list(self.record.open)
        return [*self.reading.pages(self.record.closed, Run), *self.record.open]

    def runs_of(self, snapshots: Longs) -> list[Run]:
        since = int(snapshots[0]) if len(snapshots) else OPEN
        runs = (run for run in self.runs(since) if self._only is None or run.part in self._only)
        return [run for run in runs if run.meets(snapshots)]

    def rows(
        self,
        runs: Sequence[Run],
        names: Iterable[str] | None = None,
        pick: tiles.Picker | None = None,
    ) -> Versions:
        """The versions in these runs, with the endings among them applied."""
        versions = self._raw([run for run in runs if not run.endings], names, pick)
        if len(versions) and (ending_runs := [run for run in runs if run.endings]):
            endings = self._raw(ending_runs, (), pick)
            found = match((*versions.pairs, versions.first), (*endings.pairs, endings.first))
            ended = np.flatnonzero(found >= 0)
            versions.stop[ended] = endings.stop[found[ended]]
        return versions

    def _raw(
        self, runs: Sequence[Run], names: Iterable[str] | None, pick: tiles.Picker | None = None
    ) -> Versions:
        columns = self._columns(names)
        if pick:
            return tiles.read_picked(self.reading, runs, pick, columns)
        return tiles.read_all(self.reading, runs, columns)

    def _columns(self, names: Iterable[str] | None) -> tiles.Columns:
        """An edge's "weight" is its own column. A vertex has none, so there it is an attribute."""
        schema = self.schema
        wanted = ["weight", *schema] if names is None else list(names)
        own = {"weight"} - schema.keys()
        attributes = {name: schema[name] for name in wanted if name not in own}
        return tiles.Columns(not own.isdisjoint(wanted), attributes)

    def read(
        self, snapshots: Longs, names: Iterable[str] | None, pick: tiles.Picker | None = None
    ) -> Versions:
        """The versions alive in these snapshots, with lifetimes as positions."""
        runs = self.runs_of(snapshots)
        if self._tally:
            self._tally.add(runs, snapshots)
        return self.rows(runs, names, pick).over(snapshots, reuse=True)

    def at(self, snapshot: int, pick: tiles.Picker | None = None) -> Versions:
        """The versions alive in one snapshot. A later ending may not show in `stop`."""
        return self.rows(self.runs_of(np.array([snapshot])), None, pick).at(snapshot)

    def changed_keys(self, early: int, late: int) -> Longs:
        """The keys of the versions that begin or end after `early`, up to `late`."""
        runs = [
            run
            for run in (self.runs(early) if early < late else [])
            if (run.first[1] > early and run.first[0] <= late)
            or (run.stop[1] > early and run.stop[0] <= late)
        ]
        rows = self._raw(runs, ())
        begins = (rows.first > early) & (rows.first <= late)
        return distinct(rows[begins | ((rows.stop > early) & (rows.stop <= late))].keys)


class TableDraft(Table):
    """A table in a write transaction.

    `parts` gives the part of each vertex code, and `staged` the rows that wait to be added.
    """

    def __init__(
        self,
        writing: Writing,
        record: TableRecord,
        parts: Callable[[Ints], Ints],
        staged: Callable[[], Iterable[pl.DataFrame]],
    ) -> None:
        super().__init__(writing, record)
        self.writing = writing
        self._parts = parts
        self._staged = staged
        self._accepted: list[pl.Series] = []
        """The integers of this transaction, which may not be in a run yet."""

    def conform(self, values: pl.Series) -> pl.Series:
        """An attribute's values in the type that the table stores. That type may widen."""
        values = conform(values, self.record.schema, partial(self._values, values.name))
        if values.dtype == pl.Int64:
            self._accepted.append(values)
        return values

    def _values(self, name: str) -> Iterator[pl.Series]:
        """All that an attribute holds or is about to, a piece at a time."""
        yield from (values for values in self._accepted if values.name == name)
        yield from (rows[name] for rows in self._staged() if name in rows.columns)
        for run in self.runs():
            if not run.endings:
                yield self._raw([run], [name]).attributes[name]

    def extend(
        self, tip: int, base: int, keys: Longs, future: Versions, current: Versions | None = None
    ) -> Versions:
        """Continue after the last stored snapshot, `tip`; return the versions added.

        From tip + 1 on, `keys` have the versions in `future`, and other keys are as in snapshot
        `base`. `current` saves a look-up: it is what `keys` hold at `tip`.
        """
        if base != tip:
            others = np.setdiff1d(self.changed_keys(base, tip), keys, assume_unique=True)
            restored = self.at(base, tiles.with_keys(others)).living(tip + 1)
            future, keys = Versions.concat([future, restored]), distinct(keys, others)
            current = None
        if current is None:
            current = self.at(tip, tiles.with_keys(keys)) if tip and len(keys) else future[:0]
        stop = np.full(len(current), tip + 1, np.int32)
        if len(current):
            next_rows = np.flatnonzero(future.first == tip + 1)
            found = match(current.pairs, future[next_rows].pairs)
            old = np.flatnonzero(found >= 0)
            new = next_rows[found[old]]
            same = current[old].same_values(future[new])
            stop[old[same]] = future.stop[new[same]]
            is_new = np.ones(len(future), np.bool_)
            is_new[new[same]] = False
            future = future[is_new]
        ended = Versions(current.src, current.dst, current.first, stop)[stop != OPEN]
        self._write(future, endings=False)
        self._write(ended, endings=True)
        self._retire()
        return future

    def _write(self, rows: Versions, endings: bool, arranged: bool = False) -> None:
        closed = []
        for part, share in self._by_part(rows):
            for group in [share] if endings or arranged else arrange(share):
                if endings or group.stop[0] == OPEN:
                    self._add_open(
                        group, part, endings, merge=len(group) == len(share) and not arranged
                    )
                else:
                    closed.append(tiles.write_run(self.writing, group, part, False, False))
        self._add_closed(closed)

    def _by_part(self, rows: Versions) -> Iterable[tuple[int, Versions]]:
        if len(rows):
            parts = self._parts(rows.src)
            if parts.min() == parts.max():
                yield int(parts[0]), rows
            else:
                yield from ((int(parts[group[0]]), rows[group]) for group in groups_of(parts))

    def _add_open(self, rows: Versions, part: int, endings: bool, merge: bool) -> None:
        absorbed: list[Run] = []
        count = len(rows)
        for run in reversed(self.record.open if merge else []):
            if run.part == part and run.endings == endings:
                if not run.fresh or run.rows > max(2 * count, 512) or count >= SETTLED_ROWS:
                    break
                absorbed.append(run)
                count += run.rows
        if absorbed:
            rows = Versions.concat([self._raw(absorbed, () if endings else None), rows])
            self._remove(absorbed)
        fresh = merge and count < SETTLED_ROWS
        self.record.open.append(tiles.write_run(self.writing, rows, part, endings, fresh))

    def _add_closed(self, runs: Sequence[Run]) -> None:
        self.writing.append(self.record.closed, Run, runs)
        self.record.closed_stop = max([self.record.closed_stop, *(run.stop[1] for run in runs)])

    def _remove(self, runs: Sequence[Run]) -> None:
        gone = {run.tiles for run in runs}
        for run in runs:
            self.writing.drop(*tiles.blocks_of(self.writing, run))
        kept = [run for run in self.record.open if run.tiles not in gone]
        if len(self.record.open) - len(kept) < len(gone):
            closed = [r for r in self.writing.pages(self.record.closed, Run) if r.tiles not in gone]
            self.writing.replace_from(self.record.closed, Run, 0, closed)
        self.record.open = kept

    def _retire(self) -> None:
        for part in {run.part for run in self.record.open if run.endings}:
            runs = [run for run in self.record.open if run.part == part]
            ended = sum(run.rows for run in runs if run.endings)
            if ended >= max(LEAST_RETIRED_ROWS, (sum(run.rows for run in runs) - ended) // 6):
                self.rewrite(runs)

    def rewrite(
        self, runs: Sequence[Run], edit: Callable[[Versions], Versions] | None = None
    ) -> None:
        """Store the rows of these runs anew, edited, in the parts where they now belong.

        Open runs go with all others of their part if it has endings, which are then applied.
        """
        ending_parts = {run.part for run in self.record.open if run.endings}
        batches: dict[object, list[Run]] = {}
        for run in runs:
            if (run.endings or run.stop[1] == OPEN) and run.part in ending_parts:
                batches[run.part] = [r for r in self.record.open if r.part == run.part]
            else:
                batches[run.tiles] = [run]
        self._remove([run for batch in batches.values() for run in batch])
        for batch in batches.values():
            rows = self.rows(batch)
            self._write(edit(rows) if edit else rows, False, not edit and len(batch) == 1)

    def truncate(self, last: int) -> None:
        """Forget the snapshots after `last`."""

        def cut(rows: Versions) -> Versions:
            rows = rows[rows.first <= last]
            return replace(rows, stop=np.where(rows.stop > last, np.int32(OPEN), rows.stop))

        runs = self.runs(last)
        self.rewrite([r for r in runs if r.first[1] > last or last < r.stop[1] < OPEN], cut)

    def purge(self, dropped: Longs, kept: Longs) -> None:
        """Remove the versions that live only in dropped snapshots."""

        def needed(rows: Versions) -> Versions:
            alive = kept.searchsorted(rows.first) < kept.searchsorted(rows.stop)
            return rows[alive | (rows.stop == OPEN)]

        ended = [run for run in self.runs() if run.stop[1] < OPEN]
        self.rewrite([run for run in ended if run.endings or run.meets(dropped)], needed)


def keyed(keys: Longs) -> Versions:
    return Versions.of(*ends_of(keys))
