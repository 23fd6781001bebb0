"""Graphs that need no download."""

import numpy as np
import polars as pl

from gstar.api.graph import Graph
from gstar.api.store import Store


def toy(store: Store) -> Graph:
    """The three snapshots that the G* paper draws."""
    graph = store.create("toy")
    graph.commit([("a", "b"), ("a", "c"), ("b", "d")])
    graph.commit([("c", "e")])
    graph.commit([("d", "f")])
    return graph


def pay(store: Store) -> Graph:
    """Four payments, as daily snapshots of the totals so far."""
    rows = [
        (1, "ann", "bob", 9000, "2024-01-01 09:00", "wire", 20),
        (2, "ann", "bob", 5, "2024-01-01 11:00", "card", 1),
        (3, "bob", "cy", 700, "2024-01-02 10:00", "wire", 20),
        (4, "ann", "bob", 40, "2024-01-09 09:15", "card", 1),
    ]
    payments = pl.DataFrame(
        rows, ["id", "src", "dst", "amount", "time", "type", "fee"], orient="row"
    )
    return store.load("pay", payments, every="1d", weight="amount", combine="sum", event_id="id")


def messages(days: int = 300, daily: int = 1000) -> pl.DataFrame:
    """Made-up messages among people who join over time and mostly write within their own circle."""
    random, count, circles = np.random.default_rng(1), days * daily, 6
    reach = np.linspace(8, count / 100, count)
    circle = random.integers(circles, size=count)
    other = np.where(random.random(count) < 0.93, circle, random.integers(circles, size=count))
    events = pl.DataFrame(
        {
            "src": (reach * random.random(count) ** 2).astype(int) * circles + circle,
            "dst": (reach * random.random(count) ** 3).astype(int) * circles + other,
            "weight": random.integers(1, 10, count),
            "time": np.datetime64("2024-01-01", "us")
            + np.arange(count) * np.timedelta64(86_400 * 10**6 // daily, "us"),
        }
    )
    return events.filter(pl.col("src") != pl.col("dst"))


def growing(store: Store, days: int = 300, daily: int = 1000) -> Graph:
    """The messages as daily snapshots of the last 90 days."""
    return store.load("growing", messages(days, daily), every="1d", window="90d")
