"""The count, min, max, mean and sum of each snapshot."""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from gstar.compiled import kernel
from gstar.engine.scene import Scene
from gstar.engine.schedule import Sheet
from gstar.model.arrays import Floats, Ints, Longs
from gstar.results.reducer import Reducer

_ACROSS = 64
"""How many running totals are kept side by side, so that LLVM can use vectors."""


class Summary(Reducer):
    def digest(self, scene: Scene, sheet: Sheet) -> Floats:
        values = sheet.columns[self.index]
        if self.names_groups:
            values = group_sizes(values, len(self.ids))[1]
        totals = np.empty((values.shape[1], 4))
        _summarise(values.reshape(-1), totals)
        return totals[: len(sheet.positions)]

    @property
    def merges(self) -> bool:
        return not self.names_groups

    def merged(self, digests: list[Floats]) -> Floats:
        count, least, most, total = np.transpose(digests)
        return np.transpose([count.sum(1), least.min(1), most.max(1), total.sum(1)])

    def tables(self, digests: Iterable[Floats]) -> Iterator[pl.DataFrame]:
        totals = np.concatenate([np.empty((0, 4)), *digests]).T
        whole = self.columns[self.column] != "float"
        yield self.selection.dated(summary_table(self.selection.numbers, totals, whole))


def summary_table(numbers: Longs, totals: Floats, whole: bool) -> pl.DataFrame:
    """From [count, min, max, sum] by snapshot."""
    count, least, most, total = totals
    kind, empty = pl.Int64 if whole else pl.Float64, count == 0

    def unless_empty(values: Floats) -> pl.Series:
        return pl.Series(np.where(empty, np.nan, values), nan_to_null=True)

    return pl.DataFrame(
        {
            "snapshot": numbers,
            "count": count.astype(np.int64),
            "min": unless_empty(least).cast(kind),
            "max": unless_empty(most).cast(kind),
            "mean": unless_empty(total / np.maximum(count, 1)),
            "sum": pl.Series(total).cast(kind),
        }
    )


def group_sizes(labels: Floats, limit: int) -> tuple[Longs, Floats]:
    """The ascending labels in use, and the size of each in each lane; NaN where it is not used."""
    slots = np.zeros(limit, np.int32)
    while (count := _number_labels(labels, slots)) < 0:
        slots = np.zeros(2 * len(slots) + 1, np.int32)
    sizes, used = np.zeros((count, labels.shape[1])), np.empty(count, np.int64)
    _count_labels(labels, slots, sizes, used)
    order = np.argsort(used)
    return used[order], np.where(sizes, sizes, np.nan)[order]


@kernel
def _number_labels(labels: Floats, slots: Ints) -> int:
    count, previous = 0, -1.0
    for label in labels.reshape(-1):
        if label != previous and label == label:
            if label >= len(slots):
                return -1
            previous = label
            if not slots[int(label)]:
                count += 1
                slots[int(label)] = count
    return count


@kernel
def _count_labels(labels: Floats, slots: Ints, sizes: Floats, used: Longs) -> None:
    for lane in range(labels.shape[1]):
        previous, length = np.nan, 0
        for row in range(len(labels) + 1):
            label = labels[row, lane] if row < len(labels) else -1.0
            if label != previous and label == label:
                if length:
                    sizes[slots[int(previous)] - 1, lane] += length
                    used[slots[int(previous)] - 1] = previous
                previous, length = label, 0
            length += label == previous


@kernel
def _summarise(values: Floats, totals: Floats) -> None:
    running = np.zeros((4, _ACROSS))
    count, least, most, total = running[0], running[1], running[2], running[3]
    least[:], most[:] = np.inf, -np.inf
    for start in range(0, len(values), _ACROSS):
        chunk = values[start : start + _ACROSS]
        for place in range(len(chunk)):
            value = chunk[place]
            count[place] += value == value
            least[place] = value if value < least[place] else least[place]
            most[place] = value if value > most[place] else most[place]
            total[place] += value if value == value else 0.0
    for lane in range(len(totals)):
        for place in range(lane + len(totals), _ACROSS, len(totals)):
            count[lane] += count[place]
            least[lane], most[lane] = min(least[lane], least[place]), max(most[lane], most[place])
            total[lane] += total[place]
        totals[lane, 0], totals[lane, 1] = count[lane], least[lane]
        totals[lane, 2], totals[lane, 3] = most[lane], total[lane]
