"""Balanced cuts by METIS. It holds the GIL, so a large graph goes to a process of its own."""

import io
import subprocess
import sys

import numpy as np

from gstar.errors import StoreError
from gstar.model.arrays import Ints, Longs

OWN_PROCESS_EDGES = 20_000


def partition(src: Ints, dst: Ints, weights: Longs, count: int) -> Longs:
    """A part below `count` for each vertex, with about equal weight in each and few edges
    between.
    """
    if len(src) < OWN_PROCESS_EDGES:
        return _partition(src, dst, weights, count)
    request = io.BytesIO()
    np.savez(request, src=src, dst=dst, weights=weights, count=count)
    done = subprocess.run(
        [sys.executable, "-P", "-m", __name__], input=request.getvalue(), capture_output=True
    )
    if done.returncode:
        raise StoreError(
            f"METIS failed with status {done.returncode}: {done.stderr[-300:].decode()}"
        )
    return np.frombuffer(done.stdout[-8 * len(weights) :], np.int64)


def _partition(src: Ints, dst: Ints, weights: Longs, count: int) -> Longs:
    """Vertices without edges are kept from METIS, and fill up the lightest parts."""
    import pymetis

    proper = src != dst
    linked = np.zeros(len(weights), np.bool_)
    linked[src[proper]] = linked[dst[proper]] = True
    local, size = np.cumsum(linked) - 1, int(linked.sum())
    parts = np.zeros(len(weights), np.int64)
    if size >= 2 * count:
        one, other = local[src[proper]], local[dst[proper]]
        keys = np.sort(np.concatenate([one << 32 | other, other << 32 | one]))
        keys = keys[np.append(True, keys[1:] != keys[:-1])]
        adjacency = pymetis.CSRAdjacency(
            keys.searchsorted(np.arange(size + 1) << 32), keys & 0xFFFFFFFF
        )
        parts[linked] = pymetis.part_graph(
            count, adjacency, vweights=weights[linked], recursive=True
        )[1]
    else:
        linked[:] = False
    room = np.maximum(weights.sum() / count - np.bincount(parts[linked], weights[linked], count), 0)
    loose = weights[~linked]
    limits = np.cumsum(room) * loose.sum() / max(room.sum(), 1e-9)
    parts[~linked] = np.minimum(limits.searchsorted(np.cumsum(loose) - loose / 2), count - 1)
    return parts


if __name__ == "__main__":
    given = np.load(io.BytesIO(sys.stdin.buffer.read()))
    found = _partition(given["src"], given["dst"], given["weights"], int(given["count"]))
    sys.stdout.buffer.write(found.tobytes())
