"""A process that commits named snapshots and does one kind of upkeep, in a seeded order."""

import random
import time
from contextlib import suppress

import polars as pl

import gstar
from tests.storage.writer import payments

STEPS = 8


def edges(name):
    return {(name, f"v{n}") for n in random.Random(name).sample(range(9000), 150)}


def compact(store, chance, copy):
    for _ in range(20):
        with suppress(gstar.ConflictError):
            store.compact()
            break


def backup(store, chance, copy):
    store.backup(copy)
    compact(store, chance, copy)


def verify(store, chance, copy):
    assert store.verify().is_empty()


def drop(store, chance, copy):
    store.create(copy.name).commit(sorted(edges("brief")))
    store.drop(copy.name)


def drop_snapshots(store, chance, copy):
    store["g"].commit([("spare", "edge")], name=f"spare-{copy.name}")
    store["g"].commit(remove_edges=[("spare", "edge")])
    store["g"].drop_snapshots(f"spare-{copy.name}")


def split(store, chance, copy):
    store.backend.configure(chance.randrange(1024, 2048), None)


def configure(store, chance, copy):
    store.backend.configure(None, chance.randrange(1, 9))


UPKEEP = [compact, backup, verify, drop, drop_snapshots, split, configure]


def revise(path, seed, start):
    """Works on payments of its own. Returns those that must be left, by id."""
    kept = {}
    start.wait(120)
    for step in range(3):
        first = 1000 * seed + 100 * step + 1
        with gstar.open(path, threads=1) as store:
            store.load("pay", payments(range(first, first + 30)))
            store.load("pay", payments(range(first, first + 10), 1))
            store["pay"].retract(f"id BETWEEN {first + 25} AND {first + 29}")
            store.load("pay", payments([first + 50]).with_columns(src=pl.lit(f"guest{first}")))
            store["pay"].erase(f"guest{first}")
            compact(store, None, None)
        kept |= {n: 2.0 if n < first + 10 else 1.0 for n in range(first, first + 25)}
    return kept


def append(path, seed, start):
    row = pl.DataFrame({"src": [seed], "dst": ["v1"], "time": [46], "weight": [1.0]})
    start.wait(120)
    with gstar.open(path, threads=1) as store:
        return store.load("sum", row).report.rows


def race(path, upkeep, seed, start):
    """Returns the names of its acknowledged commits."""
    chance = random.Random(seed)
    names = [f"p{seed}-{step}" for step in range(STEPS)]
    start.wait(120)
    for name in names:
        with gstar.open(path, threads=1) as store:
            store["g"].commit(sorted(edges(name)), name=name)
            upkeep(store, chance, path.with_name(f"copy-{name}"))
            assert edges(name) <= set(store["g"].select(name).edges().rows()["src", "dst"].rows())
        time.sleep(chance.random() / 50)
    return names
