"""Stores the versions of a load, whose positions need not be consecutive snapshot numbers.

A load that remakes the provisional period P must keep any scenarios committed since, and its later
periods come after them:

    positions   0        1  2  ...
    numbers     P  S  S  T  T+1 ...
"""

import copy
from dataclasses import replace

import numpy as np

from gstar.model.arrays import Longs
from gstar.model.versions import OPEN, Versions
from gstar.storage import tiles
from gstar.storage.table import Table, TableDraft


class Splice:
    """`numbers` gives the snapshot at each position, and position 0 continues snapshot `base`."""

    def __init__(self, table: TableDraft, tip: int, base: int, numbers: Longs) -> None:
        self.table, self._base, self._numbers = table, base, numbers
        self._old = Table(table.reading, copy.deepcopy(table.record))
        self._tip = int(numbers[0]) - 1
        self._scenarios = np.arange(numbers[0] + 1, tip + 1)
        self.stirred: Longs = self._old.changed_keys(base, tip)
        """Keys that must be stored even if the load does not name them."""
        self.born = np.zeros(max(tip, int(numbers[-1])) + 1, np.int64)
        """How many versions were written, by snapshot number."""
        if self._tip < tip:
            table.truncate(self._tip)

    def held(self, keys: Longs | None = None) -> Versions:
        """What these keys, or all, hold in the base, as versions from position 0 on."""
        return self._old.at(self._base, None if keys is None else tiles.with_keys(keys)).living(0)

    def store(self, keys: Longs, rows: Versions) -> None:
        """From position 0 on, these keys have these versions and no others."""
        start = np.int32(self._numbers[0])
        if len(self._scenarios):
            kept = self._old.read(self._scenarios, None, tiles.with_keys(keys))
            later = _shifted(rows.within(1, OPEN), start + len(self._scenarios))
            if len(self._numbers) == 1:  # the last scenario stays the tip
                later, kept = (
                    later[:0],
                    replace(
                        kept,
                        stop=np.where(kept.stop == len(self._scenarios), np.int32(OPEN), kept.stop),
                    ),
                )
            rows = Versions.concat(
                [_shifted(rows.within(0, 1), start), _shifted(kept, start + 1), later]
            ).coalesced()
        else:
            rows = _shifted(rows, start)
        written = self.table.extend(self._tip, self._tip, keys, rows)
        self.born += np.bincount(written.first, minlength=len(self.born))


def _shifted(rows: Versions, by: np.int32) -> Versions:
    return replace(rows, first=rows.first + by, stop=np.minimum(rows.stop, OPEN - by) + by)
