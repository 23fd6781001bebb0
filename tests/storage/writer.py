"""A process that writes to a store and prints each step that it has finished.

    python -m tests.storage.writer STORE FIRST_STEP STEPS [DIE_AT]

With DIE_AT it kills itself at that write to LMDB, counting from 1.
"""

import itertools
import os
import signal
import sys

import polars as pl

import gstar


def edges(step):
    """What a step adds. Every third step is a load, which replaces all that came before."""
    return [(step * 7 + n, (step + n * n) % 307) for n in range(400)]


def expected(step):
    return {edge for earlier in range(max(step - step % 3, 1), step + 1) for edge in edges(earlier)}


class Dying:
    def __init__(self, transaction, countdown):
        self.transaction, self.countdown = transaction, countdown

    def __getattr__(self, name):
        if name != "get" and next(self.countdown) == 1:
            os.kill(os.getpid(), signal.SIGKILL)
        return getattr(self.transaction, name)


def write(path, first, steps, die_at=0, report=print):
    with gstar.open(path) as store:
        countdown = itertools.count(die_at, -1)
        store.backend.database.hooks.shelf = lambda transaction: Dying(transaction, countdown)
        for step in range(first, first + steps):
            if step % 3:
                store["g"].commit(edges(step))
            else:
                store.load("g", pl.DataFrame(edges(step), ["src", "dst"], orient="row"))
            report(step)


if __name__ == "__main__":
    write(sys.argv[1], *map(int, sys.argv[2:]), report=lambda step: print(step, flush=True))
