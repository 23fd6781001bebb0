"""A store's folder: a marker file with the format version, and one LMDB database."""

import fcntl
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar

import lmdb

from gstar.errors import ConflictError, DamageError, NotFoundError, StoreError
from gstar.storage.cache import Cache
from gstar.storage.dictionary import Placer, by_hash
from gstar.storage.records import FORMAT_VERSION, Catalogue
from gstar.storage.transactions import ROOT, Reading, Shelf, Writing, sealed

MARKER, DATA = "gstar-format", "data.mdb"
MAP_BYTES = 1 << 40


def environment(folder: Path) -> lmdb.Environment:
    """Refuses a file that was cut short, since reading a missing page ends the process."""
    opened = lmdb.open(str(folder), MAP_BYTES, max_readers=1024, max_spare_txns=0, lib_version=0)
    opened.reader_check()
    needed = (opened.info()["last_pgno"] + 1) * opened.stat()["psize"]
    size = (folder / DATA).stat().st_size
    if size < needed and not _reads_whole(folder):
        opened.close()
        raise DamageError(
            f"The store {folder} is damaged: {DATA} has {size:,} bytes of {needed:,}. "
            "Copy it again, or restore it from a backup."
        )
    return opened


class Hooks:
    """Where a cluster steps in, to keep blocks elsewhere."""

    def shelf(self, transaction: Any) -> Shelf:
        return transaction  # type: ignore[no-any-return]

    def pinned(self) -> AbstractContextManager[None]:
        """Lasts as long as a read transaction."""
        return nullcontext()

    def before_commit(self, writing: Writing) -> None:
        pass


class Database:
    """LMDB allows one handle for a path in a process, so `open` shares them."""

    _open: ClassVar[dict[Path, "Database"]] = {}
    _registry = threading.RLock()

    @classmethod
    def open(cls, path: Path, create: bool = True) -> "Database":
        path = path.expanduser().resolve()
        with cls._registry, _translated(path):
            if path not in cls._open or not cls._open[path]._is_current():
                _prepare(path, create)
                cls._open[path] = cls(path)
            cls._open[path]._users += 1
            return cls._open[path]

    def __init__(self, path: Path) -> None:
        self.path, self.cache, self._users = path, Cache(), 0
        self._transactions, self._gate = 0, threading.RLock()
        self.hooks = Hooks()
        self.place: Placer = by_hash
        self._marker = (path / MARKER).open("rb")
        try:
            fcntl.flock(self._marker, fcntl.LOCK_SH)
            _check_version(path, self._marker.read(64))
            self._attach()
        except BaseException:
            self._marker.close()
            raise

    def _is_current(self) -> bool:
        return os.fstat(self._marker.fileno()).st_nlink > 0

    def _attach(self) -> None:
        data = self.path / DATA
        if not data.is_file() or data.stat().st_size < 8192:
            raise DamageError(f"The store {self.path} is damaged: {DATA} is missing or cut short.")
        self._lmdb = environment(self.path)

    def close(self) -> None:
        with self._registry:
            self._users -= 1
            if not self._users:
                if self._open.get(self.path) is self:
                    del self._open[self.path]
                self._lmdb.close()
                self._marker.close()

    @contextmanager
    def reading(self, threads: int = 1) -> Iterator[Reading]:
        with self.hooks.pinned(), self._transaction(write=False) as transaction:
            yield Reading(self.hooks.shelf(transaction), self.cache, str(self.path), threads)

    @contextmanager
    def writing(self, threads: int = 1) -> Iterator[Writing]:
        """All of the changes are durable when the block ends, or none is made."""
        with self._transaction(write=True) as transaction:
            writing = Writing(self.hooks.shelf(transaction), self.cache, str(self.path), threads)
            writing.placer = self.place
            yield writing
            self.hooks.before_commit(writing)
            writing.finish()

    @contextmanager
    def excluding_writers(self) -> Iterator[Reading]:
        with self._transaction(write=True) as transaction:
            yield Reading(self.hooks.shelf(transaction), self.cache, str(self.path))

    @contextmanager
    def _transaction(self, write: bool) -> Iterator[Any]:
        with self._gate:
            self._transactions += 1
        try:
            with _translated(self.path, lmdb.Error), self._lmdb.begin(write=write) as transaction:
                yield transaction
        finally:
            with self._gate:
                self._transactions -= 1

    def disk_bytes(self) -> int:
        return (self.path / DATA).stat().st_size

    def backup(self, target: Path) -> None:
        """Copy the present state to a new folder, whatever writers do meanwhile."""
        with _translated(target), _new_store(target) as folder:
            self._lmdb.copy(str(folder), compact=True)

    def compact(self) -> None:
        """Rewrite the file without its free pages."""
        with self._registry, self._gate, _translated(self.path), self.alone("compact it"):
            with tempfile.TemporaryDirectory(dir=self.path) as folder:
                self._lmdb.copy(folder, compact=True)
                _sync(Path(folder, DATA))
                self._lmdb.close()
                Path(folder, DATA).replace(self.path / DATA)
            _sync(self.path)
            self._attach()

    @contextmanager
    def alone(self, purpose: str) -> Iterator[None]:
        try:
            try:
                fcntl.flock(self._marker, fcntl.LOCK_EX | fcntl.LOCK_NB)
                busy = self._users > 1 or self._transactions > 0
            except BlockingIOError:
                busy = True
            if busy:
                raise ConflictError(
                    f"The store {self.path} is open elsewhere. Close it there, or stop its server, "
                    f"then {purpose}."
                )
            yield
        finally:
            fcntl.flock(self._marker, fcntl.LOCK_SH)


def _reads_whole(path: Path) -> bool:
    """Whether a short data file lacks only free pages, which LMDB may leave unwritten.

    Reading a missing page ends the process, so another one tries.
    """
    walk = (
        "import lmdb, sys\n"
        "with lmdb.open(sys.argv[1], readonly=True, lib_version=0).begin() as state:\n"
        "    sum(len(value) for _, value in state.cursor())\n"
        "    state.cursor().last()"
    )
    return not subprocess.run([sys.executable, "-c", walk, path], capture_output=True).returncode


def _prepare(path: Path, create: bool) -> None:
    if (path / MARKER).is_file():
        return
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        if (path / MARKER).is_file():  # another process has just made it
            return
        raise StoreError(
            f"{path} is not a gstar store: it has no {MARKER} file. Name a store, or a new path."
        )
    if not create:
        raise NotFoundError(f"There is no store at {path}. `gstar load` creates one.")
    try:
        create_store(path, [(ROOT, sealed(Catalogue()))])
    except OSError:
        if not (path / MARKER).is_file():
            raise


def create_store(path: Path, *contents: Iterable[tuple[bytes, bytes]]) -> None:
    with _new_store(path) as folder, environment(folder) as new, new.begin(write=True) as first:
        for key, value in chain(*contents):
            first.put(key, value)


@contextmanager
def _new_store(path: Path) -> Iterator[Path]:
    """A folder to put the data file in, which then appears at `path` whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    folder = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    folder.mkdir()
    try:
        yield folder
        (folder / MARKER).write_text(f"{FORMAT_VERSION}\n")
        for written in (folder / DATA, folder / MARKER, folder):
            _sync(written)
        folder.rename(path)
        _sync(path.parent)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _check_version(path: Path, marker: bytes) -> None:
    if not marker.strip().isdigit() or int(marker) < 1:
        raise DamageError(f"The store {path} is damaged: {MARKER} holds no format version.")
    if int(marker) > FORMAT_VERSION:
        raise StoreError(
            f"The store {path} has format version {int(marker)}, and this gstar reads up to "
            f"{FORMAT_VERSION}. Upgrade gstar."
        )


@contextmanager
def _translated(path: Path, caught: Any = (lmdb.Error, OSError)) -> Iterator[None]:
    try:
        yield
    except (lmdb.CorruptedError, lmdb.InvalidError, lmdb.PageNotFoundError) as error:
        raise DamageError(f"The store {path} is damaged ({error}). Restore a backup.") from error
    except caught as error:
        raise StoreError(
            f"The store {path} cannot be used: {error}. Nothing was changed. Check that it is "
            "open, that its disk has free space and that you may write to it."
        ) from error
