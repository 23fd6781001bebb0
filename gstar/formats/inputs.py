"""What the user named, as a list of files: folders and archives are opened, compression undone."""

import bz2
import glob
import gzip
import io
import lzma
import re
import shutil
import sys
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path, PurePath
from typing import IO, Any

import xxhash

from gstar import progress
from gstar.errors import InputError, LimitError, NotFoundError, suggestion

MAX_MEMBERS = 100_000


def _open_zstandard(raw: IO[bytes]) -> Any:
    """Arrow's reader notices a frame that is cut off, which the zstandard package's does not."""
    import pyarrow

    return pyarrow.CompressedInputStream(raw, "zstd")


_OPENERS: dict[str, Callable[[Any], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": _open_zstandard,
}
_ARCHIVE = re.compile(r"\.(zip|tar|tgz|tbz2|txz|tar\.(gz|bz2|xz|zst))$", re.IGNORECASE)
_NOT_DATA = re.compile(
    r"^(\.|~\$|(readme|licen[cs]e|copying|notice)\b|meta\.|ent\.|thumbs\.db|desktop\.ini)"
    r"|\.(md|html|pdf)$",
    re.IGNORECASE,
)
_JOB_MARKER = re.compile(r"_(SUCCESS|(common_)?metadata|(committed|started)_\w+)")
"""What Spark and Hadoop write beside their data."""
_UNREADABLE = (OSError, EOFError, zlib.error, lzma.LZMAError)


class Meter:
    """Counts the bytes of a load, after decompression, against a limit."""

    def __init__(self, limit: int | None = None) -> None:
        self.limit = limit
        self.unpacked = 0
        self.done = 0
        self.total = 0

    def add(self, count: int) -> None:
        self.unpacked += count
        if self.limit is not None and self.unpacked > self.limit:
            raise LimitError(f"The input unpacks to over {self.limit:,} bytes. Send it in parts.")


class _Metered(io.RawIOBase):
    def __init__(self, stream: IO[bytes], seen: Callable[[memoryview], None]) -> None:
        self._stream = stream
        self._seen = seen

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count: int = self._stream.readinto(buffer)  # type: ignore[attr-defined]
        self._seen(memoryview(buffer)[:count])
        return count


@dataclass
class Input:
    name: str
    """As messages show it."""
    path: Path
    meter: Meter
    digest: str = ""
    """Of the unpacked content, once it has been read."""

    @property
    def plain_name(self) -> PurePath:
        name = PurePath(PurePath(self.name).name)
        return PurePath(name.stem) if name.suffix.lower() in _OPENERS else name

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        opener = _OPENERS.get(PurePath(self.name).suffix.lower())
        hasher = xxhash.xxh3_128()
        with _readable(self.name), self.path.open("rb") as raw:

            def seen(content: memoryview) -> None:
                hasher.update(content)
                self.meter.add(len(content))
                progress.report("Reading", self.meter.done + raw.tell(), self.meter.total)

            stream = opener(raw) if opener else raw
            yield io.BufferedReader(_Metered(stream, seen), 1 << 16)
            self.meter.done += raw.tell()
        self.digest = hasher.hexdigest()

    def head(self, count: int) -> bytes:
        """The first bytes, unpacked."""
        opener = _OPENERS.get(PurePath(self.name).suffix.lower())
        with _readable(self.name), self.path.open("rb") as raw:
            return (opener(raw) if opener else raw).read(count)

    def read(self) -> bytes:
        with self.open() as stream:
            return stream.read()


@dataclass
class Held(Input):
    """Content that is in memory."""

    content: bytes = b""

    @classmethod
    def of(cls, name: str, content: bytes) -> "Held":
        return cls(name, Path(), Meter(), content=content)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        yield io.BytesIO(self.content)


@dataclass(frozen=True)
class Upload:
    """A file that is shown under another name."""

    name: str
    path: Path


@contextmanager
def _readable(name: str) -> Iterator[None]:
    try:
        yield
    except (*_UNREADABLE, zipfile.BadZipFile, tarfile.TarError) as error:
        cause = str(error).partition("\n")[0].rstrip(".:")
        raise InputError(f"{name} cannot be read: {cause}. Check that it is whole.") from None


def natural(name: str) -> list[Any]:
    return [
        int(piece) if at % 2 else piece.lower()
        for at, piece in enumerate(re.split("([0-9]+)", name))
    ]


def named_files(given: Any, option: str = "The input") -> list[Any]:
    items = (
        list(given)
        if isinstance(given, Iterable) and not isinstance(given, str | bytes)
        else [given]
    )
    if not all(isinstance(item, str | PathLike | Upload) for item in items):
        raise InputError(
            f"{option} must be a file, a folder, a list of them or a DataFrame, not {given!r:.80}."
        )
    return items


def files_of(
    named: Iterable[str | Path | Upload], stack: ExitStack
) -> tuple[list[Upload], list[str]]:
    """The files behind paths, patterns, folders and `-`, and the names that were passed over."""
    found = []
    ignored = []
    for item in named:
        if isinstance(item, Upload):
            found.append(item)
        elif item == "-":
            found.append(
                Upload("standard input", _copy(sys.stdin.buffer, _scratch(stack) / "input"))
            )
        elif (path := Path(item).expanduser()).is_dir():
            for child in sorted(path.iterdir()):
                if child.is_file() and not _NOT_DATA.search(child.name):
                    found.append(Upload(str(child), child))
                else:
                    ignored.append(child.name)
        elif path.is_file():
            found.append(Upload(str(item), path))
        elif path.exists():
            with _readable(str(item)), path.open("rb") as pipe:
                found.append(Upload(str(item), _copy(pipe, _scratch(stack) / "input")))
        elif matches := glob.glob(str(path)):  # noqa: PTH207
            found += [Upload(match, Path(match)) for match in matches]
        else:
            beside = (child.name for child in path.parent.glob("*"))
            raise NotFoundError(f"There is no file {str(item)!r}.{suggestion(path.name, beside)}")
    return found, ignored


def gather(
    named: Iterable[str | Path | Upload], meter: Meter, stack: ExitStack
) -> tuple[list[Input], list[str]]:
    """The files in natural order, with archives unpacked, and the names that were passed over."""
    files, ignored = files_of(named, stack)
    inputs = []
    for file in files:
        if _JOB_MARKER.fullmatch(PurePath(file.name).name):
            ignored.append(PurePath(file.name).name)
            continue
        if not _ARCHIVE.search(file.name):
            inputs.append(Input(file.name, file.path, meter))
            continue
        folder = _scratch(stack)
        with _readable(file.name):
            for index, (name, size, stream) in enumerate(_members(file, meter)):
                meter.add(size)
                if index >= MAX_MEMBERS:
                    raise LimitError(
                        f"{file.name} has over {MAX_MEMBERS:,} files. Load it in parts."
                    )
                if _NOT_DATA.search(own := PurePath(name).name) or _JOB_MARKER.fullmatch(own):
                    ignored.append(own)
                else:
                    inputs.append(
                        Input(
                            f"{file.name}/{PurePath(name)}",
                            _copy(stream, folder / str(index)),
                            meter,
                        )
                    )
    meter.unpacked = 0
    meter.total = sum(one.path.stat().st_size for one in inputs)
    return sorted(inputs, key=lambda one: natural(one.name)), ignored


class _TarMember(tarfile.TarInfo):
    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Any:
        """tarfile would take a header that is missing or damaged for the end of the archive."""
        try:
            return super().fromtarfile(archive)
        except tarfile.EOFHeaderError:  # type: ignore[attr-defined]
            raise
        except tarfile.HeaderError as error:
            raise tarfile.ReadError(f"it is cut off or damaged ({error})") from None


def _members(file: Upload, meter: Meter) -> Iterator[tuple[str, int, IO[bytes]]]:
    path = file.path
    if file.name.lower().endswith(".zip"):
        with zipfile.ZipFile(path) as zipped:
            for info in zipped.infolist():
                if info.flag_bits & 1 or info.compress_type not in (0, 8, 12, 14):
                    raise OSError("it needs a password, or is packed by a rare method")
                if not info.is_dir():
                    yield info.filename, info.file_size, zipped.open(info)
        return
    with path.open("rb") as raw:
        is_zstandard = file.name.lower().endswith(".zst")
        content = _open_zstandard(raw) if is_zstandard else raw
        mode: Any = "r|" if is_zstandard else "r"
        with tarfile.open(fileobj=content, mode=mode, tarinfo=_TarMember) as tarred:
            for member in tarred:
                if member.isfile() and (stream := tarred.extractfile(member)):
                    yield member.name, member.size, stream
            while rest := tarred.fileobj.read(1 << 20):  # the checksum comes last
                meter.add(len(rest))


def _scratch(stack: ExitStack) -> Path:
    return Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="gstar-")))


def _copy(stream: IO[bytes], path: Path) -> Path:
    with path.open("wb") as target:
        shutil.copyfileobj(stream, target)
    return path
