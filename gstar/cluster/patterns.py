"""What the cluster learns from the queries that run: their patterns, and its own unit costs."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
import numpy as np

from gstar.cluster.costs import Costs, Pattern
from gstar.formats.output import replacing
from gstar.model.arrays import Longs
from gstar.model.selectors import tag

REPRESENTATIVES = 8
DECAY = 0.9
"""Each query multiplies the weight of all earlier ones by this."""
_KEPT = 64


class Measured(msgspec.Struct):
    """Totals over the workers of one query."""

    load: float = 0.0
    compute: float = 0.0
    transmit: float = 0.0
    rows: float = 0.0
    row_batches: float = 0.0
    exchanges: float = 0.0
    crossings: float = 0.0
    """Rows that lead to other workers, times exchanges."""

    def add(self, other: "Measured") -> None:
        for name in self.__struct_fields__:
            setattr(self, name, getattr(self, name) + getattr(other, name))


def pattern_of(graph: str, algorithm: str, numbers: Longs, group_size: int) -> Pattern:
    groups, counts = np.unique((numbers - 1) // group_size, return_counts=True)
    return Pattern(
        graph,
        algorithm,
        dict(zip(groups.tolist(), (-(-counts // 16)).tolist(), strict=True)),
        tag(numbers),
    )


class _Learnt(msgspec.Struct):
    costs: Costs = msgspec.field(default_factory=Costs)
    recorded: list[Pattern] = []
    given: list[Pattern] = []


class Workload:
    """It is kept in a file beside the database, since losing it loses no data."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._learnt = _Learnt()
        with suppress(OSError, msgspec.MsgspecError):
            self._learnt = msgspec.json.decode(path.read_bytes(), type=_Learnt)
        self.costs = self._learnt.costs

    def save(self) -> None:
        with self._lock, replacing(self._path) as draft:
            draft.write_bytes(msgspec.json.encode(self._learnt))

    def give(self, patterns: Sequence[Pattern]) -> None:
        self._learnt.given = list(patterns)

    def representatives(self) -> list[Pattern]:
        with self._lock:
            chosen = self._learnt.given or self._learnt.recorded[:REPRESENTATIVES]
            total = sum(pattern.probability for pattern in chosen)
            return [msgspec.structs.replace(p, probability=p.probability / total) for p in chosen]

    def known(self, pattern: Pattern) -> Pattern:
        """The pattern, with what was measured for it or else for the same algorithm and graph."""
        alike = [
            p
            for p in self._learnt.recorded
            if (p.graph, p.algorithm) == (pattern.graph, pattern.algorithm)
        ]
        best = next((p for p in alike if p.batches == pattern.batches), next(iter(alike), pattern))
        return msgspec.structs.replace(pattern, supersteps=best.supersteps, compute=best.compute)

    def record(
        self, pattern: Pattern, supersteps: int, measured: Measured, of_edges: bool = True
    ) -> None:
        """Unit costs are for each stored edge, so only a query `of_edges` tells them."""
        with self._lock:
            recorded = self._learnt.recorded
            for one in recorded:
                one.probability *= DECAY
            key = pattern.graph, pattern.algorithm, pattern.batches
            if (
                same := next(
                    (p for p in recorded if (p.graph, p.algorithm, p.batches) == key), None
                )
            ) is None:
                recorded.append(
                    same := msgspec.structs.replace(pattern, probability=0.0, compute=None)
                )
            same.probability += 1
            same.snapshots = pattern.snapshots
            if measured.rows:
                same.supersteps = supersteps / sum(pattern.batches.values())
                same.compute = _blend(same.compute, measured.compute / measured.row_batches)
                if of_edges:
                    self._learn_costs(measured)
            self._learnt.recorded = sorted(recorded, key=lambda one: -one.probability)[:_KEPT]

    def _learn_costs(self, measured: Measured) -> None:
        costs = self.costs
        if not measured.exchanges:
            costs.load = _blend(costs.load, measured.load / measured.rows)
        else:
            costs.sharing = _blend(
                costs.sharing, max(measured.load / measured.rows - costs.load, 0)
            )
            expected = costs.latency * measured.exchanges + costs.transmit * measured.crossings
            surprise = measured.transmit / expected - 1
            share = costs.latency * measured.exchanges / expected
            costs.latency *= 1 + max(surprise * share, -0.9)
            costs.transmit *= 1 + max(surprise * (1 - share), -0.9)


def _blend(old: float | None, new: float) -> float:
    """A first run may include compiling, so a far lower figure replaces the old one outright."""
    return new if old is None or new < old / 2 else (old + new) / 2


def categories(patterns: Sequence[Pattern], layouts: Sequence[str]) -> list[list[Pattern]]:
    """The patterns for each replica: those within one group go to wide ones, others to narrow
    ones.
    """
    shares: list[list[Pattern]] = [[] for _ in layouts]
    for pattern in patterns:
        suited = "wide" if len(pattern.batches) == 1 else "narrow"
        replicas = [at for at, layout in enumerate(layouts) if layout == suited] or range(
            len(layouts)
        )
        shares[min(replicas, key=lambda at: sum(p.probability for p in shares[at]))].append(pattern)
    return shares
