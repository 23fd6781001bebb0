"""What tables of versions and of events share: a list of runs, of which the small ones merge."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Generic

import polars as pl

from gstar.model.arrays import Flags, Ints
from gstar.model.attributes import TYPES
from gstar.model.grouping import groups_of
from gstar.storage import tiles
from gstar.storage.pickers import Picker
from gstar.storage.records import Block, Run, TableRecord
from gstar.storage.tally import Tally
from gstar.storage.tiles import Rows
from gstar.storage.transactions import Reading, Writing

Names = Iterable[str] | None
"""The attributes to read, of which "weight" counts as one. None is all."""


class Runs(Generic[Rows]):
    """`types` gives the type of each attribute."""

    kind: type[Rows]

    def __init__(
        self,
        reading: Reading,
        record: TableRecord,
        types: Mapping[str, str],
        tally: Tally | None = None,
    ) -> None:
        self.reading = reading
        self.record = record
        self._types = types
        self.only: set[int] | None = None
        """If set, queries read only these parts."""
        self._tally = tally

    @property
    def schema(self) -> dict[str, pl.DataType]:
        return {name: TYPES[kind] for name, kind in self._types.items()}

    def runs(self, since: int | None = None) -> list[Run]:
        """The runs; at least those that last to the snapshot, or the time, `since`."""
        if since is not None and since >= self.record.closed_stop:
            return list(self.record.open)
        return [*self.reading.pages(self.record.closed, Run), *self.record.open]

    def _own_runs(self, since: int) -> Iterator[Run]:
        return (run for run in self.runs(since) if self.only is None or run.part in self.only)

    def raw(self, runs: Sequence[Run], names: Names = None, pick: Picker | None = None) -> Rows:
        """The rows of these runs, as they are stored."""
        reading, columns = self.reading, self.columns(names)
        if pick:
            return tiles.read_found(reading, self.kind, tiles.find(reading, runs, pick), columns)
        every = [tile for run in runs for tile in tiles.tiles_of(reading, run)]
        return tiles.read_all(reading, self.kind, every, columns)

    def columns(self, names: Names) -> tiles.Columns:
        """An edge's "weight" is its own column. A vertex has none, so there it is an attribute."""
        schema = self.schema
        wanted = ["weight", *schema] if names is None else list(names)
        own = {"weight"} - schema.keys()
        attributes = {name: schema[name] for name in wanted if name not in own}
        return tiles.Columns(not own.isdisjoint(wanted), attributes)


class RunsDraft(Runs[Rows]):
    """In a write transaction. `parts_of` gives the part of each vertex code."""

    def __init__(
        self,
        writing: Writing,
        record: TableRecord,
        types: Mapping[str, str],
        parts_of: Callable[[Ints], Ints],
    ) -> None:
        super().__init__(writing, record, types)
        self.writing = writing
        self._parts_of = parts_of

    def strike(
        self, runs: Sequence[Run], pick: Picker, doomed: Callable[[Rows], Flags], names: Names = ()
    ) -> Rows:
        """Delete the picked rows that are `doomed`, at a cost that follows their number. Returns
        them.
        """
        found = tiles.find(self.reading, runs, pick)
        rows = tiles.read_found(self.reading, self.kind, found, self.columns(names))
        flags = doomed(rows)
        self._swap(tiles.strike(self.writing, self.kind, found, flags, self.columns(None)))
        return rows[flags]

    def remove(self, runs: Sequence[Run]) -> None:
        for run in runs:
            self.writing.drop(*tiles.blocks_of(self.writing, run))
        self._swap(dict.fromkeys(run.tiles for run in runs))

    def _swap(self, changed: Mapping[Block, Run | None]) -> None:
        """Put other runs, or none, in place of those with these blocks of tiles."""

        def swapped(runs: Iterable[Run]) -> list[Run]:
            return [new for run in runs if (new := changed.get(run.tiles, run)) is not None]

        record = self.record
        if sum(run.tiles in changed for run in record.open) < len(changed):
            closed = list(self.writing.pages(record.closed, Run))
            start = next(at for at, run in enumerate(closed) if run.tiles in changed)
            self.writing.replace_from(record.closed, Run, start, swapped(closed[start:]))
        record.open = swapped(record.open)

    def _by_part(self, rows: Rows) -> Iterator[tuple[int, Rows]]:
        if len(rows):
            parts = self._parts_of(rows.src)
            if parts.min() == parts.max():
                yield int(parts[0]), rows
            else:
                yield from ((int(parts[group[0]]), rows[group]) for group in groups_of(parts))

    def _merged(self, rows: Rows, alike: Callable[[Run], bool], limit: int, names: Names) -> Rows:
        """The rows, after those of the latest fresh runs that are alike and not much larger.

        Those runs are removed. So a row is rewritten each time its run has grown by half, until it
        has about `limit` rows.
        """
        absorbed: list[Run] = []
        count = len(rows)
        for run in filter(alike, reversed(self.record.open)):
            if not run.fresh or run.rows > max(2 * count, 512) or count >= limit:
                break
            absorbed.insert(0, run)
            count += run.rows
        if absorbed:
            rows = self.kind.concat([self.raw(absorbed, names), rows])
            self.remove(absorbed)
        return rows

    def _add_closed(self, runs: Sequence[Run]) -> None:
        self.writing.append(self.record.closed, Run, runs)
        self.record.closed_stop = max([self.record.closed_stop, *(run.stop[1] for run in runs)])
