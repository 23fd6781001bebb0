"""What this machine's memory can do on one thread, as a yardstick for the kernels."""

import numpy as np

from experiments.clock import seconds
from experiments.histories import SEED

LINE = 64


def figures(scale: float) -> dict[str, str]:
    """A lanes kernel reads one cache line for each edge, from a table with one for each vertex."""
    stream = np.ones(int(2**27 * scale), np.int64)
    table = np.ones((int(10**6 * scale), LINE // 4), np.float32)
    picks = np.random.default_rng(SEED).integers(len(table), size=(1000, 4096))
    fetched = np.empty((picks.shape[1], table.shape[1]), np.float32)
    taken = seconds(lambda: [table.take(rows, 0, fetched, "clip") for rows in picks])
    return {
        "Reading in order": f"{stream.nbytes / seconds(stream.max) / 1e9:.1f} GB/s",
        f"Reading lines at random from {table.nbytes / 1e6:.0f} MB": (
            f"{picks.size / taken / 1e6:.0f}M lines/s, {picks.size * LINE / taken / 1e9:.1f} GB/s"
        ),
    }
