"""Tells writers in every process which states of a store are still being read.

A lease is a shared lock on one byte of the data file, at the offset of the state's serial number.
It needs no right to write, and ends with its process.
"""

import ctypes
import fcntl
import sys
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gstar import forks

PAGES = 1 << 62
"""A lease on this, which is beyond every serial number, keeps new writes from starting."""

if sys.platform == "linux":  # these locks last even if the process closes the file elsewhere
    _TEST, _LOCK = fcntl.F_OFD_GETLK, fcntl.F_OFD_SETLKW
    _ORDER = ("kind", "whence", "start", "length", "pid")
else:
    _TEST, _LOCK = fcntl.F_GETLK, fcntl.F_SETLKW
    _ORDER = ("start", "length", "pid", "kind", "whence")
_TYPES = {
    "kind": ctypes.c_short,
    "whence": ctypes.c_short,
    "start": ctypes.c_int64,
    "length": ctypes.c_int64,
    "pid": ctypes.c_int,
}


class _Range(ctypes.Structure):
    """C's `struct flock`."""

    _fields_ = tuple((name, _TYPES[name]) for name in _ORDER)


class Leases:
    def __init__(self, data: Path, writable: bool) -> None:
        self._file = forks.private(data.open("r+b" if writable else "rb", buffering=0))
        self._held: Counter[int] = Counter()
        self._lock = threading.RLock()  # the garbage collector may end a lease at any moment

    @contextmanager
    def held(self, serial: int) -> Iterator[None]:
        try:
            with self._lock:
                self._held[serial] += 1
                self._set(fcntl.F_RDLCK, serial)
            yield
        finally:
            if not forks.is_forked():
                self._release(serial)

    def _release(self, serial: int) -> None:
        with self._lock:
            self._held[serial] -= 1
            if not self._held[serial]:
                del self._held[serial]
                self._set(fcntl.F_UNLCK, serial)

    def newest(self, limit: int) -> int:
        """The highest serial number up to `limit` that anyone has a lease on; 0 if none."""
        newest = max((serial for serial in list(self._held) if serial <= limit), default=0)
        while newest < limit:
            asked = _Range(kind=fcntl.F_WRLCK, start=newest + 1, length=limit - newest)
            found = _Range.from_buffer_copy(fcntl.fcntl(self._file, _TEST, bytes(asked)))
            if found.kind == fcntl.F_UNLCK:
                break
            newest = min(found.start + found.length - 1, limit) if found.length else limit
        return newest

    def wait_for_pages(self) -> None:
        self._set(fcntl.F_WRLCK, PAGES)
        self._set(fcntl.F_UNLCK, PAGES)

    def _set(self, kind: int, byte: int) -> None:
        if not self._file.closed:
            fcntl.fcntl(self._file, _LOCK, bytes(_Range(kind=kind, start=byte, length=1)))

    def close(self) -> None:
        with self._lock:
            self._file.close()
