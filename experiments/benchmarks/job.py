"""The shape of something that the benchmark times."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import polars as pl

import gstar
from experiments.benchmarks.peers import both_ways
from experiments.benchmarks.workloads import EdgeList, Prepared
from gstar.model.arrays import Floats


@dataclass(frozen=True)
class PeerCall:
    run: Callable[[Any, Any, EdgeList], Any]
    """The timed part: from the peer's module, its graph and the snapshot, an answer."""
    read: Callable[[Any], Any] = lambda answer: answer
    """The answer as a sequence by vertex, or a mapping from vertex. Infinity means no row."""


def largest_difference(found: Floats, expected: Floats) -> float:
    return float(np.abs(found - expected).max(initial=0))


def l1_distance(found: Floats, expected: Floats) -> float:
    return float(np.abs(found - expected).sum())


@dataclass(frozen=True)
class TimedJob:
    ours: Callable[[gstar.View, Prepared], gstar.Result]
    column: str
    table: Literal["summary", "top"]
    """gstar is timed up to `summary()` or `top(10)`."""
    calls: Mapping[str, PeerCall]
    """By peer. The first gives the reference answer."""
    error: Callable[[Floats, Floats], float] = largest_difference
    tolerance: float = 0.0
    form: Callable[[EdgeList], EdgeList] = both_ways
    """The snapshot as the peers need it for this job."""
    building_counts: bool = False
    """Whether the ratio counts the time that peers take to build their graphs."""
    all_cores: bool = True
    groups: bool = False
    """Whether values name groups, so that only the partition counts."""
    compared: bool = True
    """False where peers use other samples or tie-breaks. The tests check those answers."""

    @property
    def reference(self) -> str:
        return next(iter(self.calls))


def unweighted(snapshot: EdgeList) -> EdgeList:
    both = both_ways(snapshot)
    return replace(both, weight=np.ones_like(both.weight))


def plain(snapshot: EdgeList) -> EdgeList:
    return replace(snapshot, weight=np.ones_like(snapshot.weight))


def loopless(snapshot: EdgeList) -> EdgeList:
    proper = snapshot.src != snapshot.dst
    return replace(
        snapshot, src=snapshot.src[proper], dst=snapshot.dst[proper], weight=np.ones(proper.sum())
    )


def simple(snapshot: EdgeList) -> EdgeList:
    """Undirected, without loops or repeats. A pair is packed as lower << 32 | higher."""
    s = loopless(snapshot)
    keys = (
        pl.Series(np.minimum(s.src, s.dst) << 32 | np.maximum(s.src, s.dst))
        .unique()
        .sort()
        .to_numpy()
    )
    return replace(
        s, src=keys >> 32, dst=keys & 0xFFFFFFFF, weight=np.ones(len(keys)), directed=False
    )
