"""Each reader, and each question about change, on a small and a large input."""

import itertools
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import polars as pl

import gstar
from examples.fast import WidestPath
from experiments.benchmarks import histories
from experiments.benchmarks.clock import seconds, shown
from experiments.benchmarks.workloads import GRAPH, prepare

QUESTIONS: dict[str, Callable[[gstar.View], object]] = {
    "movers": lambda g: g.pagerank().movers(),
    "trajectory": lambda g: g.pagerank().trajectory(5),
    "route_changes": lambda g: g.sssp(0).route_changes(5),
    "component events": lambda g: g.components().events(),
    "turnover": lambda g: g.turnover(),
    "statistics": lambda g: g.statistics(),
    "rolling, then SSSP": lambda g: g.rolling(8, every=4).sssp(0).summary(),
    "ego, then SSSP": lambda g: g.ego(5).sssp(5).summary(),
    "SSSP": lambda g: g.sssp(0).summary(),
    "a user's widest path": lambda g: g.run(WidestPath(0)).summary(),
    "where, then SSSP": lambda g: g.where(edges="weight < 50").sssp(0).summary(),
}


def _files(rows: pl.DataFrame, folder: Path) -> dict[str, tuple[Path, dict[str, Any]]]:
    dated = rows.with_columns(
        *(pl.format("user{}", end).alias(end) for end in ("src", "dst")),
        time=pl.from_epoch(
            pl.col("time") * 86_400 + pl.int_range(pl.len()) % 86_400 + 1_600_000_000
        ).dt.to_string("%FT%TZ"),
    )
    rows.write_csv(folder / "a.csv")
    rows.write_csv(folder / "a.txt", separator=" ", include_header=False)
    dated.write_csv(folder / "b.csv")
    rows.write_parquet(folder / "a.parquet")
    rows.write_ndjson(folder / "a.jsonl")
    few = rows.head(rows.height // 20)
    few.write_excel(folder / "a.xlsx")
    arcs = rows.select(pl.col("src", "dst") + 1, "weight").write_csv(
        separator=" ", include_header=False
    )
    size = rows.select(pl.max_horizontal("src", "dst").max()).item() + 1
    (folder / "a.mtx").write_text(
        f"%%MatrixMarket matrix coordinate integer general\n{size} {size} {rows.height}\n{arcs}"
    )
    (folder / "a.gr").write_text(f"p sp {size} {rows.height}\na " + arcs[:-1].replace("\n", "\na "))
    (folder / "a.hama").write_text(
        "\n".join(rows.select(pl.format("{}\t{}:{}", "src", "dst", "weight")).to_series())
    )
    with gstar.open(folder / "few") as store:
        graph = store.load(GRAPH, few.drop("time"))
        for ending in ("graphml", "gexf"):
            graph.export(folder / f"a.{ending}")
    timed = {
        "CSV, integers": "a.csv",
        "Whitespace, integers": "a.txt",
        "Parquet": "a.parquet",
        "JSON Lines": "a.jsonl",
        "Excel": "a.xlsx",
    }
    whole = {
        "Matrix Market": "a.mtx",
        "DIMACS": "a.gr",
        "GraphML": "a.graphml",
        "GEXF": "a.gexf",
    }
    return {
        "CSV, text ids and ISO dates": (folder / "b.csv", {"every": "1d"}),
        **{label: (folder / name, {"every": 1}) for label, name in timed.items()},
        "Hama": (folder / "a.hama", {"format": "hama"}),
        **{label: (folder / name, {}) for label, name in whole.items()},
    }


def figures(scale: float) -> dict[str, str]:
    found: dict[str, list[str]] = {}
    for share in (1 / 500, scale / 5):
        rows = histories.paper(share).select("src", "dst", "weight", time="first")
        names = map(str, itertools.count())
        with tempfile.TemporaryDirectory() as folder, gstar.open(Path(folder, "store")) as store:
            for label, (path, options) in _files(rows, Path(folder)).items():
                reports = [store.load(next(names), path, **options).report for _ in range(2)]
                count, taken = min((r.rows, r.seconds) for r in reports if r)
                found.setdefault(label, []).append(
                    f"{count:,} rows at {count / taken / 1e6:.2f}M/s"
                )
        with gstar.open(prepare("churn", share).store) as store:
            for label, ask in QUESTIONS.items():
                taken = seconds(lambda: ask(store[GRAPH]), 1)  # noqa: B023
                found.setdefault(f"{label} on churn", []).append(
                    f"{share * 2e6:,.0f} edges: {shown(taken)}"
                )
    return {label: "; ".join(parts) for label, parts in found.items()}
