"""A process that was forked after gstar or Polars had started work is refused.

It has their locks and handles without the threads that serve them, and would wait for ever.
"""

import functools
import os
import weakref
from pathlib import Path
from typing import IO, Any, TypeVar

from gstar.errors import StoreError

File = TypeVar("File", bound=IO[Any])

_THREADS = Path("/proc/self/task")
_first_user: int | None = None
_private_files: weakref.WeakSet[IO[Any]] = weakref.WeakSet()


def is_forked() -> bool:
    return _first_user not in (None, os.getpid())


def check() -> None:
    global _first_user
    if is_forked() or _lacks_polars_threads():
        raise StoreError(
            "gstar cannot work in a process that was forked after gstar or Polars was used. Start "
            'it with multiprocessing.get_context("spawn"), and open the store there.'
        )
    _first_user = os.getpid()


@functools.cache
def _lacks_polars_threads() -> bool:
    """Asking for the pool's size starts it, unless this process's parent had done so."""
    import polars as pl

    size = pl.thread_pool_size()
    return _THREADS.is_dir() and len(list(_THREADS.iterdir())) <= size


def private(file: File) -> File:
    """A forked child closes this file, since its copy would keep the file's locks alive."""
    _private_files.add(file)
    return file


def _close_private_files() -> None:
    for file in list(_private_files):
        file.close()


os.register_at_fork(after_in_child=_close_private_files)
