"""What this machine's memory can do on one thread, as a yardstick for the kernels."""

import numpy as np

from experiments.benchmarks.clock import seconds
from experiments.benchmarks.histories import SEED
from gstar.compiled import kernel, prefetch
from gstar.engine.batch import LOOK_AHEAD
from gstar.model.arrays import Longs

LINE = 64


def figures(scale: float) -> dict[str, str]:
    """A lanes kernel reads one cache line for each edge, from a table with one for each vertex."""
    stream = np.ones(int(2**27 * scale), np.int64)
    table = np.ones(int(10**6 * scale) * LINE // 8, np.int64)
    picks = np.random.default_rng(SEED).integers(len(table), size=10**7)
    rate = len(picks) / seconds(lambda: _fetch(table, picks))
    return {
        "Reading in order": f"{stream.nbytes / seconds(stream.max) / 1e9:.1f} GB/s",
        f"Reading lines at random from {table.nbytes / 1e6:.0f} MB": (
            f"{rate / 1e6:.0f}M lines/s, {rate * LINE / 1e9:.1f} GB/s"
        ),
    }


@kernel
def _fetch(table: Longs, picks: Longs) -> int:
    total = 0
    for at in range(len(picks) - LOOK_AHEAD):
        prefetch(table, picks[at + LOOK_AHEAD])
        total += table[picks[at]]
    return total
