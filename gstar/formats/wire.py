"""Tables as Arrow streams, and errors as JSON, in the form that the server and the client share.

A stream may come from anyone, so pyarrow reads it: it checks every claimed length and depth before
it allocates. Smaller readers are not safe for this. Polars 2.2 and arro3 0.9 abort the process on
some damaged streams, and nanoarrow 0.10 hangs on a deeply nested schema. Nor can Polars read delta
dictionaries, or write the metadata of one batch.
"""

import io
import struct
from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl
import pyarrow as pa

from gstar import errors
from gstar.errors import GStarError, InputError, LimitError
from gstar.model.updates import check_empty_cells

ARROW = "application/vnd.apache.arrow.stream"
EVENTS = "text/event-stream"
KIND, END = b"gstar.kind", b"gstar.end"
"""Metadata: what a table of updates is for; and, on a result's last batch, its stats or error."""
_MESSAGE_HEADER, _DICTIONARY_DATA, _BATCH_COMPRESSION = 2, 1, 3
"""The numbers of three fields in Arrow's Message.fbs."""

CODES: dict[str, type[GStarError]] = {
    "query": errors.QueryError,
    "limit": errors.LimitError,
    "input": errors.InputError,
    "not_found": errors.NotFoundError,
    "conflict": errors.ConflictError,
    "program": errors.ProgramError,
    "convergence": errors.ConvergenceError,
    "cancelled": errors.CancelledError,
    "damage": errors.DamageError,
    "unavailable": errors.UnavailableError,
    "store": errors.StoreError,
}


def code_of(error: BaseException) -> str:
    return next((code for code, kind in CODES.items() if isinstance(error, kind)), "internal")


def error_from(described: Mapping[str, Any]) -> GStarError:
    fallback = (
        errors.UnavailableError if described["code"] in ("busy", "timeout") else errors.StoreError
    )
    error = CODES.get(described["code"], fallback)(described["message"])
    if isinstance(error, errors.QueryError):
        error.line, error.column = (described["place"].get(name) for name in ("line", "column"))
    return error


def to_arrow(table: pl.DataFrame) -> pa.Table:
    return table.to_arrow(compat_level=pl.CompatLevel.oldest())


def pack_tables(tables: Mapping[str, pl.DataFrame]) -> bytes:
    """One stream after another, each marked with its kind."""
    out = io.BytesIO()
    for kind, table in tables.items():
        marked = to_arrow(table).replace_schema_metadata({KIND: kind})
        with pa.ipc.new_stream(out, marked.schema) as writer:
            writer.write_table(marked)
    return out.getvalue()


def unpack_tables(
    content: bytes, max_rows: int = 2**31, max_batches: int = 2**20
) -> Iterator[tuple[str | None, pl.DataFrame]]:
    """Checks everything, as the bytes may come from anyone. The limits are for all streams."""
    source = pa.BufferReader(content)
    rows = batches = 0
    try:
        while (start := source.tell()) < len(content):
            for message in pa.ipc.MessageReader.open_stream(source):
                batches += message.type != "schema"
                if batches > max_batches:
                    raise LimitError(
                        f"A body has at most {max_batches:,} record batches. Make them larger."
                    )
                if _is_compressed(message):
                    raise InputError(
                        "Compressed Arrow buffers are not accepted. Use Content-Encoding: gzip."
                    )
            source.seek(start)
            table = pa.ipc.open_stream(source).read_all()
            rows += table.num_rows
            if rows > max_rows:
                raise LimitError(
                    f"A batch has at most {max_rows:,} updates, not {rows:,}. Send it in parts."
                )
            # A cell takes at least a bit, unless its whole column is null.
            check_empty_cells(table.num_rows * table.num_columns - 8 * len(content), "The table")
            table.validate(full=True)
            kind = (table.schema.metadata or {}).get(KIND)
            yield kind and kind.decode(), pl.DataFrame(table)
    except GStarError:
        raise
    except (
        pa.ArrowException,
        OSError,
        ValueError,
        struct.error,
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,  # as for a time zone that is not UTF-8; it is no Exception
    ) as error:
        raise InputError(f"The body is not a whole Arrow IPC stream: {error}.") from None


def _is_compressed(message: Any) -> bool:
    """Reads the flatbuffer itself, since pyarrow would first unpack to any size claimed.

    A flatbuffer table starts with the distance back to its layout. That holds its own size, the
    table's size, and then the offset of each field, as 16 bits each. Offset 0 is an absent field.
    """
    data = message.metadata.to_pybytes()

    def child(table: int, index: int) -> int:
        layout = table - struct.unpack_from("<i", data, table)[0]
        known = 4 + 2 * index < struct.unpack_from("<H", data, layout)[0]
        offset = struct.unpack_from("<H", data, layout + 4 + 2 * index)[0] if known else 0
        return table + offset + struct.unpack_from("<I", data, table + offset)[0] if offset else 0

    if message.type not in ("record batch", "dictionary"):
        return False
    batch = child(struct.unpack_from("<I", data)[0], _MESSAGE_HEADER)
    if message.type == "dictionary":
        batch = child(batch, _DICTIONARY_DATA)
    return bool(child(batch, _BATCH_COMPRESSION))
