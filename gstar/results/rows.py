"""Every row of a result, or those of a few vertices."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from gstar.engine.scene import Scene
from gstar.engine.schedule import Kind, Sheet
from gstar.model.arrays import Floats, Ints, Longs
from gstar.model.ids import one_or_more
from gstar.model.matching import stable_order
from gstar.model.source import Selection
from gstar.results.reducer import Reducer, batched

Rows = tuple[Longs, Ints, *tuple[Floats, ...]]


class AllRows(Reducer):
    def _wanted(self, sheet: Sheet) -> Longs | slice:
        ranks = self.ids.rank[sheet.vertices]
        return slice(None) if (ranks[1:] > ranks[:-1]).all() else stable_order(ranks)

    def digest(self, scene: Scene, sheet: Sheet) -> Rows:
        rows, count = self._wanted(sheet), len(sheet.positions)
        columns = [np.ascontiguousarray(column[rows, :count].T) for column in sheet.columns]
        held = columns[0] == columns[0]
        numbers = np.repeat(scene.numbers[sheet.positions], held.sum(axis=1))
        vertices = np.broadcast_to(sheet.vertices[rows], held.shape)[held]
        return numbers, vertices, *(column[held] for column in columns)

    def tables(self, digests: Iterable[Rows]) -> Iterator[pl.DataFrame]:
        floats = [float] * len(self.columns)
        for numbers, codes, *values in batched(digests, np.int64, np.int32, *floats):
            keys = [pl.Series("snapshot", numbers), self.ids.decode(codes)]
            yield self.selection.dated(
                pl.DataFrame([*keys, *map(self.shown, self.columns, values)])
            )


class Trajectory(AllRows):
    def __init__(
        self,
        selection: Selection,
        columns: Mapping[str, Kind],
        vertex: int | str | Sequence[int | str],
    ) -> None:
        super().__init__(selection, columns)
        codes = np.unique(self.ids.encode(one_or_more(vertex)))
        self._codes = codes[np.argsort(self.ids.rank[codes])]

    def _wanted(self, sheet: Sheet) -> Longs:
        places = sheet.vertices.searchsorted(self._codes)
        inside = places < len(sheet.vertices)
        rows: Longs = places[inside]
        return rows[np.flatnonzero(sheet.vertices[rows] == self._codes[inside])]
