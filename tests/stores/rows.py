"""The inputs of the samples. Stores were written from them, so they must never change."""

import random
from datetime import datetime, timedelta

import polars as pl

LOADED = 45
"""The samples have the rows before this time, which lies within a period."""


def table(shape="events", seed=0):
    """Rows at times 0 to 89, three to each."""
    chance = random.Random(f"{shape} {seed}")
    rows = []
    for time in sorted([*range(90)] * 3):
        row = {"src": f"v{chance.randrange(7)}", "dst": f"v{chance.randrange(9)}", "time": time}
        row["weight"] = chance.randrange(1, 40) / 4
        if shape == "intervals":
            row["end"] = chance.choice([None, time, min(time + 25, 49 if time < LOADED else 99)])
        elif shape == "log":
            row["action"] = chance.choice(["add", "add", "remove"])
        elif shape == "labelled":
            row |= {"kind": chance.choice(["card", "wire"]), "fee": chance.randrange(5)}
        rows.append(row)
    return pl.DataFrame(rows, infer_schema_length=None)


def timed(rows, name):
    """With the times that this sample has."""
    if name == "dates":  # the clocks of Paris go forward among these
        start = datetime(2024, 3, 27)
        return rows.with_columns(time=start + pl.col("time") * pl.lit(timedelta(minutes=144)))
    if name == "seconds":
        return rows.with_columns(time=1_700_006_400 + pl.col("time") * 8640)
    return rows.with_columns(pl.col("time") / 4) if name == "fractions" else rows


def between(name, start, stop):
    rows = table(GRAPHS[name][0])
    return timed(rows.filter(pl.col("time").is_between(start, stop, "left")), name)


PEOPLE = pl.DataFrame({"id": ["v1", "v2", "loner"], "city": ["Oslo", None, "Rome"]})

GRAPHS = {
    "sum": ("events", {"combine": "sum"}),
    "count": ("events", {"combine": "count", "directed": False}),
    "min": ("events", {"combine": "min"}),
    "labelled": ("labelled", {}),
    "windowed": ("events", {"window": 25, "combine": "sum"}),
    "narrow": ("events", {"window": 7}),
    "intervals": ("intervals", {"combine": "max"}),
    "windowed intervals": ("intervals", {"window": 20, "combine": "count"}),
    "log": ("log", {"combine": "sum"}),
    "dates": ("events", {"every": "1d", "window": "2d", "tz": "Europe/Paris", "combine": "sum"}),
    "seconds": ("events", {"every": "1d", "time_unit": "s"}),
    "fractions": ("events", {"every": 2.5, "combine": "sum"}),
    "declared": ("events", {"window": 10, "vertices": PEOPLE}),
    "one period": ("events", {"every": 50, "combine": "sum"}),
    "file": ("events", {"combine": "sum"}),
}
"""The shape of each timed graph's rows, and the options of its load besides every=10."""


def load(store, name, graph=None, stop=LOADED, source=None):
    source = between(name, 0, stop) if source is None else source
    return store.load(graph or name, source, **{"every": 10} | GRAPHS[name][1])


def edit(graph):
    """Two commits to the main line, with scenarios among them."""
    graph.commit([("v1", "new", 2.5), ("v2", "v3", 100.0)], remove_edges=[("v0", "v1")])
    graph.commit([("v4", "other")], parent=2)
    graph.commit(remove_vertices=["v5"], add_vertices=["alone"], remove_edges=[("v1", "new")])
    graph.commit([("v4", "last")], parent=5, name="what-if")


def _drop(snapshots):
    return lambda graph: graph.drop_snapshots(snapshots)


def _stage(graph):
    graph.stage([("staged", "v1")])


HISTORIES = {
    f"{name} {what}": (name, steps)
    for name in ("sum", "min", "windowed", "log", "declared")
    for what, steps in {
        "edited": [edit, _stage],
        "dropped": [_drop("G1..G4")],
        "edited and dropped": [edit, _drop("G1..G6")],
    }.items()
}
"""Graphs that are loaded as one of GRAPHS, and then go through some steps."""


def fill(store, folder):
    for name in GRAPHS:
        if name == "file":
            between(name, 0, LOADED).write_csv(folder / "file.csv")
            load(store, name, source=folder / "file.csv")
        else:  # 0.1 made periods up to the last end, and took no rows before those
            split = 42 if "intervals" in name else 22
            load(store, name, stop=split)
            store.load(name, between(name, split, LOADED))
    for graph, (name, steps) in HISTORIES.items():
        load(store, name, graph)
        for step in steps:
            step(store[graph])
    between("sum", 0, 9).drop("time").write_csv(folder / "whole.csv")
    store.load("whole", folder / "whole.csv")
    (folder / "spells.gexf").write_text(GEXF)
    store.load("spells", folder / "spells.gexf", every=10)


def fill_spread(store):
    for name in ("sum", "windowed"):
        load(store, name)
    edit(store["windowed"])


GEXF = """<gexf xmlns="http://gexf.net/1.3"><graph mode="dynamic" defaultedgetype="directed">
<nodes><node id="a"/><node id="b"/><node id="c"/></nodes>
<edges><edge source="a" target="b" start="1" end="19"/><edge source="b" target="c" start="12"/>
<edge source="c" target="a" start="2" end="10"/></edges></graph></gexf>"""
