"""The cluster against one worker and the embedded engine, and what rebalancing gains."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import Any

import gstar
from experiments.benchmarks.clock import against, seconds
from experiments.benchmarks.workloads import GRAPH, prepare
from gstar.cluster import runtime
from gstar.cluster.backend import ClusterBackend
from gstar.cluster.inventory import placement_of
from gstar.storage.cache import LEAST_BLOCK_BYTES


@contextmanager
def copy_of(workload: str, scale: float, **options: Any) -> Iterator[gstar.Store]:
    """A copy of a workload's store, opened with these options."""
    with tempfile.TemporaryDirectory() as folder:
        path = shutil.copytree(prepare(workload, scale).store, Path(folder, "store"))
        with gstar.open(path, cache_bytes=LEAST_BLOCK_BYTES, **options) as store:
            yield store
        if options.get("ray_address"):
            gstar.open(path, workers=0).close()


def pile_up(store: gstar.Store) -> None:
    """The worst placement: every segment on one worker."""
    assert isinstance(store.backend, ClusterBackend)
    with store.backend.reading() as reading:
        placed = placement_of(reading)
    store.backend.move(dict.fromkeys(placed, (0,)))


def _every(store: gstar.Store) -> float:
    return seconds(store[GRAPH].pagerank().top, 2)


def _last(store: gstar.Store) -> float:
    return seconds(store[GRAPH].select("last").pagerank().top)


def figures(scale: float) -> dict[str, str]:
    with runtime.connected(None):
        return _figures(scale)


def _figures(scale: float) -> dict[str, str]:
    with copy_of("paper", scale, threads=2) as store:
        embedded = _every(store)
    last = {}
    for workload, layout in product(("paper", "roads"), ("narrow", "wide")):
        with copy_of(workload, scale, workers=2, threads=1, layout=layout) as store:
            last[workload, layout] = _last(store)
    with copy_of("paper", scale, workers=2, threads=1, layout="narrow") as store:
        two = _every(store)
        pile_up(store)
        one = _every(store)
        estimates = [store.cluster.patterns()["seconds"][0]]
        store.cluster.rebalance()
        estimates.append(store.cluster.patterns()["seconds"][0])
        balanced = _every(store)
    return {
        "PageRank on all snapshots: one worker against two": against(one, two),
        "Two workers against two embedded threads": against(two, embedded),
        **{
            f"PageRank on the last snapshot of {w}: narrow against wide": against(
                last[w, "narrow"], last[w, "wide"]
            )
            for w in ("paper", "roads")
        },
        "All on one worker, against rebalanced": against(one, balanced),
        "Estimate against measured, before": against(estimates[0], one),
        "Estimate against measured, after": against(estimates[1], balanced),
    }
