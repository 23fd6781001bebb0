"""Random writes of every kind, for listeners to follow."""

import random
import threading
from contextlib import contextmanager, suppress

import polars as pl

import gstar


@contextmanager
def patience(seconds=120):
    """A feed that waits for a change that never comes fails, and does not hang."""
    watch = gstar.Watch()
    timer = threading.Timer(seconds, watch.cancel)
    timer.start()
    try:
        with watch.active():
            yield
    finally:
        timer.cancel()


class Writer:
    def __init__(self, store, seed, **options):
        self.store, self.random = store, random.Random(seed)
        self.now, self.ids = 130, 0
        self.graph = store.load("g", self.rows(12, 100), **options)

    def rows(self, count, earliest, ids=None):
        pick = self.random
        self.ids += count
        return pl.DataFrame(
            {
                "id": ids or range(self.ids - count, self.ids),
                "src": pick.choices("abcdef", k=count),
                "dst": pick.choices("abcdef", k=count),
                "time": [pick.randint(earliest, self.now) for _ in range(count)],
                "weight": pick.choices([1.0, 2.0, 3.0], k=count),
                "type": pick.choices("xy", k=count),
            }
        )

    def write(self):
        pick, g = self.random, self.graph
        self.now += pick.choice([0, 0, 3, 12])
        vertex, time = pick.choice("abcdef"), pick.randint(90, self.now)

        def load(rows, **options):
            self.store.load("g", rows, **options)

        roles = pl.DataFrame({"id": [vertex], "time": [time], "role": [str(time)]})
        writes = [
            *[lambda: load(self.rows(2, self.now - 4))] * 3,
            *[lambda: load(self.rows(1, 85))] * 2,
            *[lambda: load(self.rows(1, 100, [pick.randrange(self.ids)]))] * 2,
            lambda: load(self.rows(1, self.now).with_columns(note=pl.lit("n"))),
            lambda: load(self.rows(1, 100).with_columns(action=pl.lit("remove"))),
            lambda: load(self.rows(1, self.now), vertices=roles),
            lambda: g.retract(f"id = {pick.randrange(self.ids)}"),
            lambda: g.retract(f"time > {self.now - 15}"),
            lambda: g.erase(vertex),
            lambda: g.commit([(vertex, "z")], remove_edges=[("a", "b")]),
            lambda: g.commit([(vertex, "y")], parent=pick.choice(g.snapshots()["snapshot"])),
            lambda: g.drop_snapshots(pick.choice(g.snapshots()["snapshot"])),
            self.store.compact,
        ]
        with suppress(gstar.ConflictError, gstar.NotFoundError):
            pick.choice(writes)()
