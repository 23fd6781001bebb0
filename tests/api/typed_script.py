"""A user's script, for a type checker to read. It must reject just the lines marked as mistakes."""

from datetime import date, datetime
from pathlib import Path

import numpy as np
import polars as pl

import gstar


class Widest(gstar.Program):
    combine = max
    direction = "both"

    def initial(self, vertex: gstar.Vertex) -> float:
        return vertex.lookup({"a": 2}) if vertex.among(["a", 1]) else vertex.out_degree

    def message(self, value: float, edge: gstar.Edge) -> float:
        return min(value, edge.weight / edge.source.graph.vertices)

    def done(self, graph: gstar.GraphTotals) -> bool:
        return graph.change < 1e-9


class Largest(gstar.ClassicProgram):
    combine = max

    def compute(self, vertex: gstar.ClassicVertex, messages: list[int]) -> None:
        vertex.value = max([len(vertex.edges), *messages])
        vertex.vote_to_halt()


def right(shares: dict[str, float], ids: set[int]) -> None:
    store = gstar.open(Path("s"), threads=2, workers=2, layout="narrow,wide")
    g = store.load("g", "edges.csv", every="1d", combine="sum", columns=["src", "dst"])
    print(g.report.rows + 1, store.preview(name="g", source="e.csv", time_unit="ms").rows.height)
    made = g.commit([("a", "b", 2.0, {"toll": 1})], add_vertices=["c", ("d", {})], parent="G1")
    g.commit(pl.DataFrame({"src": [1], "dst": [2]}), remove_edges=[{"src": 1, "dst": 3}])
    g.stage(np.array([[1, 2]]), remove_edges=pl.LazyFrame(), remove_vertices=ids)
    g.select(date(2024, 5, 1)).select([made, "last", 3, datetime(2024, 5, 1, 12)])
    g.diff(date(2024, 5, 1), made)
    g["G3"].where(edges=pl.col("weight") > 1, vertices="size > 1").subgraph(ids)
    g.rolling(3, combine="max").neighbours("a", date(2024, 5, 1), direction="in")
    g.pagerank(personalization=shares).top(len(g)).head()
    g.sssp(ids).head(3).write_csv("head.csv")
    g.run(Widest()).write("widths", "parquet")
    g.commit(**g.mutated(Largest()))


def wrong(store: gstar.Store, g: gstar.Graph, vertex: gstar.Vertex, edge: gstar.Edge) -> None:
    gstar.opne("s")  # mistake
    gstar.open("s", thread=2)  # mistake
    gstar.open("s", layout="tall")  # mistake
    store.load("g", "edges.csv", evry="1d")  # mistake
    store.load("g", "edges.csv", combine="average")  # mistake
    store.load("g", "edges.csv", directed="no")  # mistake
    print(store.load("g", "edges.csv").report.row)  # mistake
    store.preview("g", "edges.csv", evry="1d")  # mistake
    store.preview("g", "edges.csv", time_unit="days")  # mistake
    g.commit(add_edge=[("a", "b")])  # mistake
    g.commit([1, 2])  # mistake
    g.select(1.5)  # mistake
    g.where(edges=5)  # mistake
    g.rolling(3, combine="mean")  # mistake
    g.neighbours("a", direction="up")  # mistake
    g.pagerank(damping="high")  # mistake
    g.sssp()  # mistake
    g.sssp("a").tpo(3)  # mistake
    g.sssp("a").plot("pie")  # mistake
    g.export("g.xml", "xml")  # mistake
    g.run(Widest)  # mistake
    g.run("pagerank")  # mistake
    g.mutated(Widest())  # mistake
    print(vertex.outdegree)  # mistake
    print(edge.length)  # mistake


class Restless(gstar.ClassicProgram):
    def compute(self, vertex: gstar.ClassicVertex, messages: list[int]) -> None:
        vertex.halt()  # mistake


def the_engine_keeps_the_protocol() -> None:
    from gstar.engine.classic.vertex import Vertex

    Largest().compute(Vertex("a", None, 0, 1, [], {}), [])
