"""Questions on an open store: one after a commit, a route, and many commits in a row."""

import shutil
import statistics
import tempfile
from collections.abc import Callable
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np
import polars as pl
import psutil
from polars.testing import assert_frame_equal

import gstar
from experiments.benchmarks import histories
from experiments.benchmarks.clock import seconds, shown
from experiments.benchmarks.workloads import GRAPH, Prepared, prepare
from gstar import demo

_COMMIT_EDGES = 1000
_COMMITS = 9


def figures(scale: float) -> dict[str, str]:
    paper = prepare("paper", scale)
    with tempfile.TemporaryDirectory() as folder:
        found = _after_commits(Path(shutil.copytree(paper.store, Path(folder, "paper"))), paper)
        found |= _small_questions(Path(folder, "toy"))
        return found | _routes(paper) | _many_commits(Path(folder, "many"), round(10_000 * scale))


def _after_commits(path: Path, paper: Prepared) -> dict[str, str]:
    """Each commit adds edges, some to new vertices, and removes a tenth as many."""
    questions: dict[str, Callable[[gstar.View], gstar.Result]] = {
        "SSSP": lambda view: view.sssp(paper.source),
        "BFS": lambda view: view.bfs(paper.source),
        "Components": gstar.View.components,
        "Degrees": gstar.View.degrees,
        "PageRank": gstar.View.pagerank,
    }
    random, found = np.random.default_rng(histories.SEED), {}
    history = pl.read_parquet(Path(paper.folder, "history.parquet"), columns=["src", "dst"])
    doomed = history.sample(fraction=1, shuffle=True, seed=1).iter_slices(_COMMIT_EDGES // 10)

    def cold(ask: Callable[[gstar.View], gstar.Result]) -> pl.DataFrame:
        with gstar.open(path, threads=1) as store:
            return ask(store[GRAPH]["last"]).summary()

    for name, ask in questions.items():
        with gstar.open(path, threads=1) as store:
            graph, times = store[GRAPH], []
            ask(graph["last"]).summary()
            for _ in range(_COMMITS):
                src, dst = (end[random.integers(len(end), size=_COMMIT_EDGES)] for end in history)
                dst = dst.scatter(range(10), random.integers(2**40, 2**41, 10))
                weight = int(random.integers(1, 101))
                added = pl.DataFrame([src, dst]).unique().with_columns(weight=weight)
                graph.commit(add_edges=added, remove_edges=next(doomed))
                times.append(seconds(lambda: ask(graph["last"]).summary(), 1, warm=False))  # noqa: B023
            answer = ask(graph["last"]).summary()
        assert_frame_equal(answer, cold(ask), rel_tol=1e-12, abs_tol=2e-6)
        warm, anew = statistics.median(times), seconds(partial(cold, ask))
        found[f"{name} of the newest snapshot, after a commit of {_COMMIT_EDGES:,} edges"] = (
            f"{shown(warm)}; cold {shown(anew)} ({anew / warm:.1f}x)"
        )
    return found


def _routes(paper: Prepared) -> dict[str, str]:
    """Between vertices that are drawn at random."""
    with gstar.open(paper.store, threads=1) as store:
        view = store[GRAPH]["last"]
        ends = cycle(view.vertices().rows()["vertex"].sample(100, seed=1, with_replacement=True))
        return {
            f"A route by {search.__name__} in the newest snapshot, warm": shown(
                seconds(lambda: search(next(ends)).path(next(ends)), 49)  # noqa: B023
            )
            for search in (view.sssp, view.bfs)
        }


def _small_questions(path: Path) -> dict[str, str]:
    """On three snapshots of up to five edges, so all of the time is overhead."""
    sources, dampings = cycle("abc"), cycle(np.linspace(0.8, 0.9, 100).tolist())
    with gstar.open(path) as store:
        toy = demo.toy(store)
        questions: dict[str, Callable[[], object]] = {
            "SSSP": lambda: toy.sssp(next(sources)).summary(),
            "PageRank": lambda: toy.pagerank(damping=next(dampings)).summary(),
            "Degrees": lambda: toy.degrees().summary(),
            "Neighbours": lambda: toy.neighbours(next(sources)),
            "History": lambda: toy.history(next(sources)),
            "Selecting the last snapshot": lambda: toy["last"],
            "SSSP in SQL": lambda: store.query(
                f"SELECT snapshot, max(distance) FROM sssp('toy', '{next(sources)}') GROUP BY 1"
            ),
            "Neighbours in SQL": lambda: store.query(f"FROM neighbours('toy', '{next(sources)}')"),
        }
        return {f"{name}, toy, warm": shown(seconds(ask, 99)) for name, ask in questions.items()}


def _many_commits(path: Path, commits: int) -> dict[str, str]:
    """Each replaces 10 of 200,000 edges, and SSSP follows it."""
    random = np.random.default_rng(histories.SEED)
    src, dst = random.integers(20_000, size=(2, 200_000 + 10 * commits))
    edges = pl.DataFrame({"src": src, "dst": dst}).unique(maintain_order=True)
    kept, memory, times = edges.height - 10 * commits, [], []
    with gstar.open(path, threads=1) as store:
        graph = store.create(GRAPH)
        graph.commit(add_edges=edges[:kept])
        for at in range(0, 10 * commits, 10):
            graph.commit(add_edges=edges.slice(kept + at, 10), remove_edges=edges.slice(at, 10))
            times.append(seconds(lambda: graph["last"].sssp(int(src[0])).summary(), 1, warm=False))
            memory.append(psutil.Process().memory_info())
    tenth = max(commits // 10, 1)
    early, late = ((one.rss - one.shared) / 1e6 for one in (memory[tenth - 1], memory[-1]))
    first, last = statistics.median(times[:tenth]), statistics.median(times[-tenth:])
    return {
        f"{commits:,} commits with a question after each: the first tenth, and the last": (
            f"{early:.0f} MB and {late:.0f} MB; {shown(first)} and {shown(last)} a question"
        )
    }
