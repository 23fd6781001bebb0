"""The second pass of a load: rows become events, with vertex codes and sequence numbers."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from gstar.formats.parsed import OPEN_END
from gstar.loading.intake import Intake
from gstar.model.arrays import Longs
from gstar.model.clock import Clock
from gstar.model.events import ADD, ALWAYS, INSTANT, INTERVAL, NEVER, SPELL, Events
from gstar.model.matching import stable_order, starts
from gstar.storage.graph import Draft


class Sequencer:
    """Numbers events so that equal times keep their order, with numbers as small as will do that.

    Where times only go up, an event's number is its place among those of its time. That is nearly
    always 0 in a log, and a column of zeros takes no space.
    """

    def __init__(self, first: int) -> None:
        self.stop = first
        """Above every number so far."""
        self.restart()

    def restart(self) -> None:
        """From here on, numbers are above all earlier ones."""
        self._floor = self.stop
        self._latest = ALWAYS
        self._next_at_latest = self.stop

    def numbers(self, times: Longs) -> Longs:
        if times.min() < self._latest:
            self._floor = self._next_at_latest = self.stop
        order: Any = slice(None) if (times[1:] >= times[:-1]).all() else stable_order(times)
        places = np.arange(len(times))
        numbers = np.empty_like(places)
        numbers[order] = places - np.maximum.accumulate(places * starts(times[order]))
        numbers += np.where(times == self._latest, self._next_at_latest, self._floor)
        self._latest = max(self._latest, int(times.max()))
        self._next_at_latest = int(numbers.max(where=times == self._latest, initial=-1)) + 1
        self._next_at_latest = max(self._next_at_latest, self._floor)
        self.stop = max(self.stop, int(numbers.max()) + 1)
        return numbers


class Coder:
    """`attributes` has those of every row, and `unit` is that of numeric times."""

    def __init__(
        self, draft: Draft, intake: Intake, attributes: pl.DataFrame, unit: str | None
    ) -> None:
        self._draft = draft
        self._intake = intake
        self._attributes = attributes
        self._unit = unit
        self.files: list[tuple[int, int]] = []
        """Once all is read, the range of each file's sequence numbers, if files are snapshots."""

    def __iter__(self) -> Iterator[Events]:
        log = self._draft.log
        sequencer = Sequencer(log.sequence)
        stops = [0] * len(self._intake.files)
        row = 0
        for ids, table in self._intake.frames():
            file = table["file"][0]
            if not log.every and not stops[file]:
                sequencer.restart()
            yield self._events(ids, table, self._attributes.slice(row, table.height), sequencer)
            stops[file] = sequencer.stop
            row += table.height
        for stop in stops:
            self.files.append((log.sequence, max(log.sequence, stop)))
            log.sequence = self.files[-1][1]

    def _events(
        self, ids: pl.Series, table: pl.DataFrame, attributes: pl.DataFrame, sequencer: Sequencer
    ) -> Events:
        clock, codes = self._draft.log.clock, self._draft.ids().find(ids)
        src, dst = codes[table["src"].to_numpy()], codes[table["dst"].to_numpy()]
        if not self._draft.directed:
            src, dst = np.minimum(src, dst), np.maximum(src, dst)
        weight = None
        if "weight" in table.columns:
            weight = table["weight"].cast(pl.Float64).fill_null(1.0).to_numpy(writable=True)
        times = np.full(table.height, ALWAYS)
        if "time" in table.columns:
            times = clock.read(table["time"].to_numpy(), self._unit)
        end, shape = self._shapes(table, clock)
        sequence = sequencer.numbers(times)
        return Events(src, dst, times, end, sequence, shape, weight, attributes.to_dict())

    def _shapes(self, table: pl.DataFrame, clock: Clock) -> tuple[Longs, Any]:
        """Each row's end and shape. An end makes an interval of any row, or of an addition."""
        end, shape = np.zeros(table.height, np.int64), np.full(table.height, INSTANT, np.int8)
        if "action" in table.columns:
            shape[:] = table["action"].to_numpy()
        if "end" in table.columns:
            ending = table["end"].is_not_null().to_numpy()
            if "action" in table.columns:
                ending = ending & (shape == ADD)
            else:
                end[:], shape[:] = NEVER, INTERVAL
            end[ending] = clock.read(table["end"].filter(ending).to_numpy(), self._unit)
            shape[ending] = SPELL if self._intake.closed_end else INTERVAL
            if OPEN_END in table.columns:
                shape[ending & table[OPEN_END].to_numpy()] = INTERVAL
        return end, shape
