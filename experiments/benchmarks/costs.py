"""What gstar costs beyond queries: loading, disk, and starting up."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import polars as pl

import gstar
from experiments.benchmarks.processes import CORES, fresh, peak_bytes
from experiments.benchmarks.workloads import GRAPH, prepare, write_events


@dataclass(frozen=True)
class LoadCost:
    system: str
    seconds: float
    peak_bytes: int | None
    disk_bytes: int


def loads(scale: float, with_raphtory: bool) -> list[LoadCost]:
    """Load the paper workload and make it durable, on all cores."""
    with tempfile.TemporaryDirectory() as folder:
        events = write_events(prepare("paper", scale).history, Path(folder, "events.csv"))
        loaders = [_gstar_load, _raphtory_load] if with_raphtory else [_gstar_load]
        return [fresh(CORES, loader, events) for loader in loaders]


def _gstar_load(events: Path) -> LoadCost:
    sample = events.with_name("sample.csv")
    target = events.with_name("store.gstar")
    pl.read_csv(events, n_rows=1000).write_csv(sample)
    with gstar.open(events.with_name("sample.gstar")) as store:  # compiles the loader's kernels
        store.load(GRAPH, sample, every=1)
    start = time.perf_counter()
    with gstar.open(target) as store:
        store.load(GRAPH, events, every=1)
    return LoadCost(
        "gstar, from CSV", time.perf_counter() - start, peak_bytes(), _disk_bytes(target)
    )


def _raphtory_load(events: Path) -> LoadCost:
    graph = import_module("raphtory").Graph()
    table = pl.read_csv(events)
    target = events.with_name("raphtory")
    start = time.perf_counter()
    graph.load_edges(table, "time", "src", "dst", properties=["weight"])
    graph.save_to_file(str(target))
    seconds = time.perf_counter() - start
    return LoadCost("raphtory, from Arrow", seconds, peak_bytes(), _disk_bytes(target))


def _disk_bytes(path: Path) -> int:
    """The space taken, which for a sparse file is less than its length."""
    return sum(file.stat().st_blocks * 512 for file in (path, *path.rglob("*")))


def startup() -> dict[str, float]:
    """Seconds for whole commands on a three-edge graph, first without compiled kernels."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "edges.csv").write_text("src,dst\na,b\nb,c\na,c\n")
        environment = {**os.environ, "GSTAR_CACHE": str(Path(folder, "cache"))}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode

        def seconds(command: str) -> float:
            start = time.perf_counter()
            arguments = [sys.executable, "-m", "gstar", *command.split()]
            subprocess.run(arguments, cwd=folder, env=environment, check=True, capture_output=True)
            return time.perf_counter() - start

        queries = ("sssp s.gstar g a --summary", "pagerank s.gstar g --top 3")
        first = {
            f"gstar {c}, compiling": seconds(c) for c in ("load s.gstar g edges.csv", *queries)
        }
        later = ("--help", "snapshots s.gstar g", *queries)
        medians = {f"gstar {c}": statistics.median(seconds(c) for _ in range(5)) for c in later}
    return first | medians
