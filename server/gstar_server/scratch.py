"""Temporary files. None has a name for longer than a request, so a cleaner finds none to remove."""

import errno
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from gstar import StoreError


def folder() -> str:
    """The system's temporary folder, made again if it has been removed."""
    Path(tempfile.gettempdir()).mkdir(0o700, parents=True, exist_ok=True)
    return tempfile.gettempdir()


@contextmanager
def explaining_full_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise StoreError(
            f"The server cannot write in {tempfile.gettempdir()}: {error.strerror}. Free some "
            "space there, or start it with another TMPDIR."
        ) from None


@dataclass
class Allowance:
    """The bytes of memory that several spools may still take. Only the event loop changes it."""

    left: int


class Spool:
    """A body as it arrives: in memory while the allowance lasts, and then in a file."""

    def __init__(self, allowance: Allowance) -> None:
        self.size = 0
        self._allowance = allowance
        self._held = 0
        self._pieces: list[bytes] = []
        self._file: IO[bytes] | None = None

    def add(self, piece: bytes) -> None:
        self.size += len(piece)
        if self._file is None and len(piece) > self._allowance.left:
            self._file = tempfile.TemporaryFile(dir=folder())  # noqa: SIM115
            self._file.writelines(self._pieces)
            self._release()
        if self._file:
            self._file.write(piece)
        else:
            self._pieces.append(piece)
            self._held += len(piece)
            self._allowance.left -= len(piece)

    def take(self) -> bytes:
        if self._file:
            self._file.seek(0)
            return self._file.read()
        pieces, self._pieces = self._pieces, []
        return b"".join(pieces)

    def close(self) -> None:
        self._release()
        if self._file:
            self._file.close()

    def _release(self) -> None:
        self._allowance.left += self._held
        self._held = 0
        self._pieces = []
