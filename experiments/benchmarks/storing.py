"""Whether the cost of storing follows the change and not the graph."""

import itertools
import shutil
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import gstar
from experiments.benchmarks import histories
from experiments.benchmarks.clock import against, seconds, shown
from experiments.benchmarks.processes import CORES, fresh, peak_bytes
from experiments.benchmarks.workloads import GRAPH, prepare


def figures(scale: float) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        return (
            _commits(folder, scale)
            | _many_commits(folder, scale)
            | _one_of_many(folder, scale)
            | _loads(folder, scale)
        )


def _commit_seconds(graph: gstar.Graph, vertices: int) -> float:
    random = np.random.default_rng(1)
    batches = iter((vertices * random.random((99, 100, 2)) ** 2).astype(int).tolist())
    return seconds(lambda: graph.commit(next(batches)), 60)


def _neighbour_seconds(graph: gstar.Graph) -> float:
    ids = itertools.cycle(graph.select(1).vertices().to_polars()["vertex"][-30:])
    return seconds(lambda: graph.neighbours(next(ids)), 90)


def _commits(folder: Path, scale: float) -> dict[str, str]:
    found = {}
    for share in (scale / 100, scale):
        workload = prepare("paper", share)
        path = shutil.copytree(workload.store, folder / str(share))
        size = f"{workload.edges[-1]:,} edges"
        found[f"Open and close, {size}"] = shown(seconds(lambda: gstar.open(path).close(), 9))  # noqa: B023
        with gstar.open(path) as store:
            graph = store[GRAPH]
            found[f"Commit of 100 edges with its sync, {size}"] = shown(
                _commit_seconds(graph, workload.vertices)
            )
            found[f"Neighbours of a vertex, warm, {size}"] = shown(_neighbour_seconds(graph))
            before = store.info()["bytes"].item()
            found[f"Commit of nothing, {size}"] = shown(seconds(graph.commit, 99))
            found[f"Bytes of an unchanged snapshot, {size}"] = (
                f"{(store.info()['bytes'].item() - before) / 100:.0f}"
            )
    return found


def _many_commits(folder: Path, scale: float) -> dict[str, str]:
    history = histories.tiny(scale).select("src", "dst", "weight", time="first")
    with gstar.open(folder / "commits") as slowly, gstar.open(folder / "load") as at_once:
        graphs = slowly.create(GRAPH), at_once.load(GRAPH, history, every=1)
        for rows in history.drop("time").iter_slices(10):
            graphs[0].commit(rows)
        sizes = [(folder / name / "data.mdb").stat().st_size for name in ("commits", "load")]
        times = (seconds(graph.sssp(0).summary) for graph in graphs)
        count = f"{history.height // 10:,} commits"
        return {
            f"File after {count}, against one load": (
                f"{sizes[0]:,} against {sizes[1]:,} bytes ({sizes[0] / sizes[1]:.2f}x)"
            ),
            f"SSSP after {count}, against one load": against(*times),
            f"Commit of 100 edges after {count}": shown(
                _commit_seconds(graphs[0], history.height // 5)
            ),
        }


def _one_of_many(folder: Path, scale: float) -> dict[str, str]:
    found = {}
    with gstar.open(prepare("churn", scale).store) as store, gstar.open(folder / "alone") as other:
        for number in (100, 256):
            snapshot = store[GRAPH].select(number)
            alone = other.load(f"G{number}", snapshot.edges().to_polars().drop("snapshot"))
            found[f"Read G{number} of churn, against it stored alone"] = against(
                *(seconds(g.edges().summary) for g in (snapshot, alone))
            )
    return found


def _load(path: Path) -> tuple[float, int | None]:
    with gstar.open(path.with_suffix(".gstar")) as store:
        return seconds(partial(store.load, GRAPH, path, every=1), 1, warm=False), peak_bytes()


def _loads(folder: Path, scale: float) -> dict[str, str]:
    """The large input is ten copies of the paper workload, on different vertices."""
    events = prepare("paper", scale).history.select("src", "dst", "weight", time="first")
    found = {}
    for copies in (1, 10):
        with (path := folder / f"{copies}.csv").open("wb") as file:
            for copy in range(copies):
                events.with_columns(pl.col("src", "dst") + copy * 10**6).collect().write_csv(
                    file, include_header=not copy
                )
        taken, peak = fresh(CORES, _load, path)
        found[f"Load {copies * 10 * scale:g}M edges"] = (
            f"{shown(taken)}, peak {(peak or 0) / 1e9:.2f} GB"
        )
        path.unlink()
    return found
