"""Work on several threads. Kernels, NumPy, Polars and zstd all release the GIL."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from itertools import cycle
from typing import TypeVar

from gstar import progress

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def available() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_order(
    work: Callable[[Item], Outcome],
    items: Iterable[Item],
    threads: int,
    pinned: bool = False,
    sparing: bool = False,
) -> Iterator[Outcome]:
    """`map(work, items)`, never more than a few items ahead.

    With `pinned`, item i runs on thread i mod `threads`, after that thread's earlier items, so it
    may use what they left. If the caller stops early, work in hand ends at its next
    `progress.check`. `sparing` is for large items: none waits for a thread.
    """
    if threads <= 1:
        for item in items:
            progress.check()
            yield work(item)
        return
    watch = progress.Watch(parent=progress.current())

    def watched(item: Item) -> Outcome:
        with watch.active():
            return work(item)

    pools = [ThreadPoolExecutor(size, "gstar") for size in ([1] * threads if pinned else [threads])]
    ahead = threads if sparing else threads + len(pools)  # one item waits at each pool
    pending: deque[Future[Outcome]] = deque()
    try:
        for item, pool in zip(items, cycle(pools)):
            progress.check()
            pending.append(pool.submit(copy_context().run, watched, item))
            if len(pending) >= ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        watch.cancel()
        for future in pending:
            future.cancel()
        for pool in pools:
            pool.shutdown()
