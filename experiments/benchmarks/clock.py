"""Timing small pieces of work."""

import statistics
import time
from collections.abc import Callable


def seconds(work: Callable[[], object], runs: int = 3, warm: bool = True) -> float:
    """The median. With `warm`, one run comes first and is not counted."""
    times = []
    for _ in range(runs + warm):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times[warm:])


def shown(taken: float) -> str:
    return f"{1000 * taken:.3g} ms" if taken < 1 else f"{taken:.3g} s"


def against(ours: float, other: float) -> str:
    return f"{shown(ours)} against {shown(other)} ({ours / other:.2f}x)"
