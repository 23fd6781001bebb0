"""Times gstar on a whole workload, and a peer on a sample of its snapshots."""

import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numba.core import event

import gstar
from experiments.benchmarks.jobs import JOBS
from experiments.benchmarks.peers import PEERS, Peer
from experiments.benchmarks.processes import peak_bytes
from experiments.benchmarks.workloads import GRAPH, EdgeList, Prepared
from gstar.engine.resident import programs
from gstar.model.arrays import Floats

TOP = 10
_MOST_RUNS = 5


@dataclass(frozen=True)
class Case:
    """A workload, and the snapshots of it that are asked about: all, or the last."""

    workload: Prepared
    numbers: range
    patience: float
    """gstar's runs are repeated until they have taken this many seconds."""
    warm: bool = False
    """Whether gstar's store stays open. It then keeps edges and adjacency, but no results."""

    def edges(self, numbers: Sequence[int]) -> int:
        return sum(self.workload.edges[number - 1] for number in numbers)


@dataclass
class OurTiming:
    threads: int
    runs: list[float]
    cpu_seconds: float
    peak_bytes: int | None
    stats: dict[str, Any]
    table: pl.DataFrame = field(repr=False)

    @property
    def seconds(self) -> float:
        return statistics.median(self.runs)


@dataclass
class PeerTiming:
    peer: str
    threads: int
    samples: list[int]
    evenly_spaced: bool
    seconds: float = 0.0
    """Scaled from the samples to the whole case, by edges. So is `building_seconds`."""
    building_seconds: float = 0.0
    error: float | None = None
    """How far its answers are from the reference's, on the snapshots that both ran."""
    answers: dict[int, Floats] = field(default_factory=dict, repr=False)


def time_ours(case: Case, job_name: str, threads: int) -> OurTiming:
    """From a freshly opened store to the result table. A run that had to compile is not counted."""
    job = JOBS[job_name]
    selector = f"G{case.numbers[0]}..G{case.numbers[-1]}"

    if case.warm:
        programs.KEPT_STATES = 0
        kept_open = gstar.open(case.workload.store)  # later handles share its cache

    def run(snapshots: str) -> tuple[gstar.Result, pl.DataFrame]:
        with gstar.open(case.workload.store, threads=threads) as store:
            result = job.ours(store[GRAPH].select(snapshots), case.workload)
            return result, result.top(TOP) if job.table == "top" else result.summary()

    run(selector if case.warm else "G1..G17")  # imports the engine and loads most of its kernels
    runs: list[float] = []
    while not runs or (len(runs) < _MOST_RUNS and sum(runs) < case.patience):
        with event.install_recorder("numba:compile") as compiled:
            start, cpu_start = time.perf_counter(), time.process_time()
            result, table = run(selector)
            seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
        if not compiled.buffer:
            runs.append(seconds)
        if len(runs) <= 1:
            peak = peak_bytes()
    if case.warm:
        kept_open.close()
    names = ("strategy", "supersteps", "edges_scanned")
    stats = {name: getattr(result.stats, name) for name in names}
    return OurTiming(threads, runs, cpu_seconds, peak, stats, table)


def samples(case: Case, peer: Peer) -> tuple[list[int], bool]:
    """The snapshots to time a peer on, and whether they are evenly spaced.

    They are the middles of 27, 9, 3 or 1 equal stretches, so one peer's include another's. A peer
    that is too slow to contend gets an earlier snapshot where the middle one is over its budget.
    """
    for count in (27, 9, 3, 1):
        places = (len(case.numbers) * (2 * i + 1) // (2 * count) for i in range(count))
        chosen = sorted({case.numbers[place] for place in places})
        if case.edges(chosen) <= peer.edge_budget:
            return chosen, True
    small = [number for number in case.numbers if case.edges([number]) <= peer.edge_budget]
    return (chosen, True) if peer.contends or not small else (small[-1:], False)


def time_peer(
    case: Case, peer_name: str, job_names: Sequence[str], threads: int
) -> dict[str, PeerTiming]:
    """The peer's timing for each job. Jobs share the graphs and calls that they have in common."""
    peer = PEERS[peer_name]
    module = peer.module()
    (numbers, even) = samples(case, peer)
    factor = case.edges(case.numbers) / case.edges(numbers)
    timings = {name: PeerTiming(peer_name, threads, numbers, even) for name in job_names}
    for number in numbers:
        plain = case.workload.snapshot(number)
        for form in dict.fromkeys(JOBS[name].form for name in job_names):
            snapshot = form(plain)
            graph, building = _timed(partial(peer.build, module, snapshot))
            names = [name for name in job_names if JOBS[name].form is form]
            for call in dict.fromkeys(JOBS[name].calls[peer_name] for name in names):
                answer, seconds = _timed(partial(call.run, module, graph, snapshot))
                for name in (name for name in names if JOBS[name].calls[peer_name] is call):
                    timings[name].seconds += seconds * factor
                    timings[name].building_seconds += building * factor
                    if JOBS[name].compared:
                        vector = _vector(call.read(answer), snapshot)
                        timings[name].answers[number] = (
                            _first_of_each(vector) if JOBS[name].groups else vector
                        )
    return timings


def _timed(work: Callable[[], Any]) -> tuple[Any, float]:
    """The answer, and the median seconds of three runs; a long piece of work runs once."""
    runs: list[float] = []
    while len(runs) < 3 and sum(runs) < 0.1:
        start = time.perf_counter()
        answer = work()
        runs.append(time.perf_counter() - start)
    return answer, statistics.median_low(runs)


def _first_of_each(labels: Floats) -> Floats:
    _, first, group = np.unique(labels, return_index=True, return_inverse=True)
    return first[group].astype(float)


def _vector(answer: Any, snapshot: EdgeList) -> Floats:
    if not isinstance(answer, Mapping):
        return np.asarray(answer, np.float64)
    vector = np.full(len(snapshot), np.inf)
    vector[list(answer)] = list(answer.values())
    return vector
