"""Work on several threads. Kernels, NumPy, Polars and zstd all release the GIL."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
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
    stop: Callable[[], None] = lambda: None,
) -> Iterator[Outcome]:
    """`map(work, items)`, never more than a few items ahead. `stop` hurries those left over."""
    if threads <= 1:
        for item in items:
            progress.check()
            yield work(item)
        return
    pending: deque[Future[Outcome]] = deque()
    pool = ThreadPoolExecutor(threads, "gstar")
    try:
        for item in items:
            progress.check()
            pending.append(pool.submit(copy_context().run, work, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        stop()
        pool.shutdown(cancel_futures=True)
