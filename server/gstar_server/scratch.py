"""Temporary files. None has a name for longer than a request, so a cleaner finds none to remove."""

import errno
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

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
