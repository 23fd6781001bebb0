"""Tables as the bytes of a response."""

import io
import tempfile
from collections.abc import Callable, Iterator
from typing import Any

import msgspec
import polars as pl
import pyarrow as pa
from starlette.requests import Request

from gstar import LimitError
from gstar.formats import output, wire
from gstar.model.zones import with_iso_times
from gstar.operations.outcomes import Stats
from gstar_server import errors, limits, scratch
from gstar_server.bodies import CSV, JSON, NDJSON
from gstar_server.errors import RefusalError

TYPES = (JSON, NDJSON, CSV, wire.ARROW)
PIECE_BYTES = 1 << 19
"""About how much of a table is encoded at a time. As text it grows a few times larger."""


class Table(msgspec.Struct):
    columns: list[str]
    rows: list[list[Any]]

    @classmethod
    def of(cls, table: pl.DataFrame) -> "Table":
        return cls(table.columns, with_iso_times(table).rows())  # type: ignore[arg-type]


def negotiated(request: Request) -> str:
    def liking(offer: str) -> float:
        weight = offer.partition(";q=")[2]
        return float(weight) if weight.replace(".", "", 1).isdecimal() else 1.0

    offers = request.headers.get("accept", "").replace(" ", "").lower().split(",")
    for offer in sorted(filter(liking, offers), key=liking, reverse=True):
        media = offer.partition(";")[0]
        if found := [
            one for one in TYPES if media in ("", "*/*", one, f"{one.partition('/')[0]}/*")
        ]:
            return found[0]
    raise RefusalError("not_acceptable", f"Accept must allow one of {', '.join(TYPES)}.")


def encode(
    tables: Iterator[pl.DataFrame], media: str, stats: Callable[[], Stats]
) -> Iterator[bytes]:
    """A failure after the first bytes is named in the stream where the format allows, then
    raised.
    """
    tables = sliced(tables)
    if media == JSON:
        yield from _json(tables)
    elif media == wire.ARROW:
        yield from _arrow(tables, stats)
    else:
        for index, table in enumerate(tables):
            yield (
                output.csv_bytes(table, not index)
                if media == CSV
                else output.json_ready(table).write_ndjson().encode()
            )


def sliced(tables: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    for table in tables:
        count = int(table.estimated_size() // PIECE_BYTES) + 1
        yield from table.iter_slices(-(-table.height // count)) if table.height else [table]


def _json(tables: Iterator[pl.DataFrame]) -> Iterator[bytes]:
    """The whole is written first, so that a result that is too long is refused and not cut off."""
    with (
        scratch.explaining_full_disk(),
        tempfile.SpooledTemporaryFile(4 * PIECE_BYTES, dir=scratch.folder()) as file,
    ):
        count = 0
        for table in tables:
            if not file.tell():
                file.write(b'{"columns":%b,"rows":[' % msgspec.json.encode(table.columns))
            if count and table.height:
                file.write(b",")
            file.write(msgspec.json.encode(table.rows())[1:-1])
            count += table.height
            if count > limits.JSON_ROWS or file.tell() > limits.RESULT_BYTES:
                raise LimitError(
                    f"JSON holds at most {limits.JSON_ROWS:,} rows and {limits.RESULT_BYTES:,} "
                    f"bytes. Accept {NDJSON}, {CSV} or Arrow, which stream."
                )
        file.write(b"]}")
        file.seek(0)
        while piece := file.read(2 * PIECE_BYTES):
            yield piece


def _arrow(tables: Iterator[pl.DataFrame], stats: Callable[[], Stats]) -> Iterator[bytes]:
    sink = io.BytesIO()
    first = wire.to_arrow(next(tables))
    writer = pa.ipc.new_stream(sink, first.schema)

    def drained() -> bytes:
        content = sink.getvalue()
        sink.seek(0)
        sink.truncate()
        return content

    def end(**facts: Any) -> None:
        empty = pa.RecordBatch.from_pylist([], first.schema)
        writer.write_batch(empty, custom_metadata={wire.END: msgspec.json.encode(facts)})

    writer.write_table(first)
    begun = False
    try:
        for table in tables:
            yield drained()
            begun = True
            writer.write_table(wire.to_arrow(table))
    except Exception as error:
        if begun:
            end(error=errors.problem(error, ""))
            yield drained()
        raise
    end(stats=stats())
    writer.close()
    yield drained()
