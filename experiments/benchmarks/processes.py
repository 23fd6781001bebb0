"""Runs a measurement in a process of its own, so that threads and peak memory are its alone."""

import multiprocessing
import os
import re
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import ParamSpec, TypeVar
from unittest import mock

Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_POOLS = ("POLARS_MAX_THREADS", "RAYON_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")


def fresh(
    threads: int,
    function: Callable[Arguments, Answer],
    *args: Arguments.args,
    **kwargs: Arguments.kwargs,
) -> Answer:
    """Call `function` in a new process whose libraries have `threads` threads."""
    with (
        mock.patch.dict(os.environ, dict.fromkeys(_POOLS, str(threads))),
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
    ):
        return pool.submit(function, *args, **kwargs).result()


def peak_bytes() -> int | None:
    """This process's peak resident memory, on Linux. `ru_maxrss` would include its parent's."""
    status = Path("/proc/self/status")
    found = re.search(r"VmHWM:\s*(\d+)", status.read_text()) if status.exists() else None
    return int(found[1]) * 1024 if found else None
