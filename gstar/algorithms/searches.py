"""64 breadth-first searches at once, a bit each (Then et al. 2014).

For each vertex, `seen` has a bit for each search that has reached it, `now` for those that do so at
the current distance, and `coming` at the next. `level` and `following` list the vertices that have
any bit in `now` and in `coming`.

A level with many edges passes its bits on without a test, which could not be predicted. One pass
over all vertices then finds those that are new.
"""

import numpy as np

from gstar.compiled import count_ones, kernel
from gstar.model.arrays import Floats, Ints, Longs

WIDTH = 64


@kernel
def search(offsets: Longs, others: Ints, sources: Longs, reached: Floats, total: Floats) -> Longs:
    """Returns how many pairs of a source and a vertex lie at each distance, from 0.

    At each vertex, `reached` gains the searches that get there, and `total` their distances.
    """
    size = len(offsets) - 1
    seen, now, coming = np.zeros_like(offsets), np.zeros_like(offsets), np.zeros_like(offsets)
    level, following = np.empty_like(offsets), np.empty_like(offsets)
    pairs = np.empty_like(offsets)
    for bit, source in enumerate(sources):
        level[bit] = source
        now[source] = seen[source] = 1 << bit
    count = len(sources)
    distance = 0
    while count:
        edges = pairs[distance] = 0
        for vertex in level[:count]:
            arrivals = count_ones(now[vertex])
            pairs[distance] += arrivals
            reached[vertex] += arrivals
            total[vertex] += arrivals * distance
            edges += offsets[vertex + 1] - offsets[vertex]
        is_dense = 4 * edges > size
        found = 0
        for vertex in level[:count]:
            searches = now[vertex]
            now[vertex] = 0
            if is_dense:
                for edge in range(np.uint64(offsets[vertex]), np.uint64(offsets[vertex + 1])):
                    coming[np.uint32(others[edge])] |= searches
                continue
            for other in others[offsets[vertex] : offsets[vertex + 1]]:
                new = searches & ~seen[other]
                if new:
                    following[found] = other
                    found += coming[other] == 0
                    coming[other] |= new
                    seen[other] |= new
        for vertex in range(size if is_dense else 0):
            coming[vertex] &= ~seen[vertex]
            seen[vertex] |= coming[vertex]
            following[found] = vertex
            found += coming[vertex] != 0
        level, following = following, level
        now, coming = coming, now
        count = found
        distance += 1
    return pairs[:distance].copy()
