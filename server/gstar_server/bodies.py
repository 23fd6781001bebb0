"""Request bodies, read within limits and turned into the library's values."""

import zlib
from collections.abc import AsyncIterator
from typing import Any, TypeVar

import msgspec
import xxhash
from starlette.requests import Request

from gstar import InputError, LimitError
from gstar.formats import wire
from gstar.loading import updates
from gstar.model.changes import Changes
from gstar.storage.receipts import Once
from gstar_server import limits
from gstar_server.errors import RefusalError

Value = TypeVar("Value")
JSON, NDJSON, CSV = "application/json", "application/x-ndjson", "text/csv"
KINDS = ("add_edges", "remove_edges", "add_vertices", "remove_vertices")


class Updates(msgspec.Struct, forbid_unknown_fields=True):
    """An edge is [src, dst], [src, dst, weight], [src, dst, weight, {attributes}] or an object.

    A vertex is an id, [id, {attributes}] or an object with `vertex`.
    """

    add_edges: list[Any] | None = None
    remove_edges: list[Any] | None = None
    add_vertices: list[Any] | None = None
    remove_vertices: list[Any] | None = None

    def changes(self, clear: bool = False) -> Changes:
        _check_count(sum(len(getattr(self, kind) or ()) for kind in KINDS))
        return Changes.of(clear, **{kind: getattr(self, kind) for kind in KINDS})


class Seal(Updates):
    """Updates to apply after the staged ones, and the new snapshot's name and parent."""

    name: str | None = None
    parent: int | str | None = None


def media_type(request: Request) -> str:
    """curl's default type counts as JSON."""
    given = request.headers.get("content-type", JSON).partition(";")[0].strip().lower()
    return JSON if given == "application/x-www-form-urlencoded" else given


async def chunks(request: Request, limit: int) -> AsyncIterator[bytes]:
    too_long = LimitError(f"The body has over {limit:,} bytes. Send it in parts.")
    encoding, count = request.headers.get("content-encoding", "identity").lower(), 0
    if encoding not in ("identity", "gzip"):
        raise RefusalError(
            "media_type", f"Content-Encoding cannot be {encoding!r}. Use gzip, or none."
        )
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_long
    unpacker = zlib.decompressobj(31) if encoding == "gzip" else None
    async for chunk in request.stream():
        while chunk:
            try:
                piece = unpacker.decompress(chunk, 1 << 20) if unpacker else chunk
            except zlib.error as error:
                raise InputError(f"The body is not gzip data: {error}.") from None
            chunk, count = unpacker.unconsumed_tail if unpacker else b"", count + len(piece)
            if count > limit or (unpacker and unpacker.unused_data):
                raise (
                    too_long
                    if count > limit
                    else InputError("The body has bytes after its gzip data.")
                )
            yield piece
    if unpacker:
        yield unpacker.flush()
        if not unpacker.eof:
            raise InputError("The body's gzip data is cut short. Send it again.")


async def read(request: Request, limit: int = limits.QUERY_BYTES) -> bytes:
    return b"".join([chunk async for chunk in chunks(request, limit)])


def decoded(content: bytes, kind: type[Value], place: str = "The body") -> Value:
    try:
        return msgspec.json.decode(content.removeprefix(b"\xef\xbb\xbf") or b"{}", type=kind)
    except (msgspec.MsgspecError, UnicodeError) as error:
        raise InputError(f"{place} cannot be used: {error}. /openapi.json describes it.") from None
    except RecursionError:
        raise _too_deep() from None


async def document(request: Request, kind: type[Value]) -> Value:
    """A small JSON body."""
    value = decoded(await read(request), kind)
    level = [msgspec.to_builtins(value)]
    for _ in range(limits.NESTING):
        level = [
            v
            for one in level
            if isinstance(one, list | tuple | dict)
            for v in (one.values() if isinstance(one, dict) else one)
        ]
    if level:
        raise _too_deep()
    return value


def _too_deep() -> InputError:
    return InputError(f"The body nests over {limits.NESTING} deep. Flatten it.")


def _check_count(count: int) -> None:
    if count > limits.BATCH_UPDATES:
        raise LimitError(
            f"A batch has at most {limits.BATCH_UPDATES:,} updates, not {count:,}. Send it in "
            "parts."
        )


def batches(media: str, content: bytes, kind: str, types: Any) -> list[Changes]:
    """`kind` is what the rows of a table are for. `types(kind)` gives the graph's attribute
    types.
    """
    if media == JSON:
        return [decoded(content, Updates).changes()]
    if media in (NDJSON, "application/jsonl"):
        return _from_lines(content, kind)
    if media == wire.ARROW:
        tables = [
            (marked or kind, table)
            for marked, table in wire.unpack_tables(content, limits.BATCH_UPDATES)
        ]
        if len(dict(tables)) < len(tables) or not dict(tables).keys() <= set(KINDS):
            raise InputError(
                f"Each Arrow stream needs its own gstar.kind, out of {', '.join(KINDS)}."
            )
        return [Changes.of(False, **dict(tables))]
    if media not in (CSV, "text/tab-separated-values"):
        raise RefusalError(
            "media_type",
            f"Content-Type cannot be {media!r}. Use {JSON}, {NDJSON}, {CSV} or {wire.ARROW}.",
        )
    _check_count(content.count(b"\n") - 1)
    try:
        text = content.decode("utf-8-sig")
    except UnicodeError as error:
        raise InputError(f"The body is not UTF-8 text: {error}.") from None
    return [
        Changes.of(False, **{kind: updates.from_csv(text, kind.endswith("edges"), types(kind))})
    ]


def _from_lines(content: bytes, kind: str) -> list[Changes]:
    """Each line is a row, or each is a batch."""
    lines = [(number, line) for number, line in enumerate(content.splitlines(), 1) if line.strip()]
    _check_count(len(lines))
    first = decoded(lines[0][1], Any, f"Line {lines[0][0]}") if lines else None
    if isinstance(first, dict) and first.keys() & set(KINDS):
        return [decoded(line, Updates, f"Line {number}").changes() for number, line in lines]
    rows: list[Any] = [decoded(line, Any, f"Line {number}") for number, line in lines]
    return [Changes.of(False, **{kind: rows})]


def once(request: Request, content: bytes = b"") -> Once | None:
    if (key := request.headers.get("idempotency-key")) is None:
        return None
    if not 0 < len(key) <= 255:
        raise InputError("An Idempotency-Key has 1 to 255 characters.")
    digest = xxhash.xxh3_128(f"{request.method} {request.url.path}?{request.url.query}\n".encode())
    digest.update(content)
    return Once(key, digest.digest())
