"""Events: the rows of a load as they came, before any merge into snapshots.

An event's *shape* says how long it counts:

    INSTANT     x- - - - - - -     for the window, or for ever if there is none
    INTERVAL    [-------)          up to its `end`
    SPELL       [-------]          the same with the end included, as GEXF has it
    ADD         [-------------     for ever
    REMOVE              |          not at all, but it ends what came before it on its edge

Times are 64-bit integers, which a `Clock` translates. Events are in order of time, and at one time
in order of `sequence`. The events that record a commit have negative sequence numbers, so they come
before any others of their time.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gstar.model.arrays import Flags, Floats, Ints, Longs
from gstar.model.keyed import Keyed

INSTANT, INTERVAL, SPELL, ADD, REMOVE = range(5)
WITH_END = frozenset([INTERVAL, SPELL])
ACTIONS = pl.Series("action", ["event", "add", "add", "add", "remove"])
"""What users call each shape. To them an interval is an addition with an end."""

NEVER = 2**63 - 1
"""The end of what does not end."""
ALWAYS = -NEVER
"""The time of a row that has none."""
COMMITTED = -(2**62)
"""Added to the sequence number of an event that records a commit."""


@dataclass(frozen=True)
class Events(Keyed):
    NUMBERS = {"time": np.int64, "end": np.int64, "sequence": np.int64, "shape": np.int8}

    src: Ints
    dst: Ints
    time: Longs
    end: Longs
    """0 in a shape that has none."""
    sequence: Longs
    shape: NDArray[np.int8]
    weight: Floats | None = None
    attributes: dict[str, pl.Series] = field(default_factory=dict)

    @classmethod
    def about(cls, rows: Keyed, time: Any, sequence: Any, shape: Any, end: Any = 0) -> "Events":
        """With the keys, weights and attributes of `rows`. A number stands for a whole column."""
        given = zip((time, end, sequence, shape), cls.NUMBERS.values(), strict=True)
        numbers: list[Any] = [np.full(len(rows), values, kind) for values, kind in given]
        return cls(*rows.pairs, *numbers, rows.weight, rows.attributes)  # type: ignore[call-arg]

    @property
    def until(self) -> Longs:
        """The first moment after each event, leaving windows and removals aside."""
        until = self.time + 1
        if self.shape.any():
            np.maximum(until, self.end + (self.shape == SPELL), out=until, where=self.has_end)
            until[self.shape >= ADD] = NEVER
        return until

    @property
    def has_end(self) -> Flags:
        return np.asarray((self.shape == INTERVAL) | (self.shape == SPELL))

    @property
    def removes(self) -> Flags:
        return np.asarray(self.shape == REMOVE)

    @property
    def committed(self) -> Flags:
        return self.sequence < 0

    @property
    def shapes(self) -> set[int]:
        return set(np.flatnonzero(np.bincount(self.shape)).tolist())
