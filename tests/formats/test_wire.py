"""Arrow streams from anyone are read or refused, and do no other harm."""

import struct
from datetime import UTC, datetime

import polars as pl
import pyarrow as pa
import pytest

from gstar import InputError
from gstar.formats import wire


def claiming_too_much():
    content = wire.pack_tables({"add_edges": pl.DataFrame({"src": range(777)})})
    return content.replace(struct.pack("<q", 777 * 8), struct.pack("<q", 1 << 39))


def nested_too_deeply():
    kind = pa.int8()
    for _ in range(300):
        kind = pa.list_(kind)
    return pa.schema({"src": kind}).serialize().to_pybytes()


def with_a_zone_that_is_not_text():
    table = pl.DataFrame({"time": [datetime(2024, 1, 1, tzinfo=UTC)]})
    return wire.pack_tables({"add_edges": table}).replace(b"UTC", b"U\xffC")


def with_an_inner_name_that_is_not_text():
    table = pl.DataFrame({"path": [[1]]})
    return wire.pack_tables({"add_edges": table}).replace(b"item", b"it\xffm")


@pytest.mark.parametrize(
    "damaged",
    [
        claiming_too_much,
        nested_too_deeply,
        with_a_zone_that_is_not_text,
        with_an_inner_name_that_is_not_text,
    ],
)
def test_a_damaged_stream_is_refused(damaged):
    with pytest.raises(InputError, match="not a whole Arrow IPC stream"):
        list(wire.unpack_tables(damaged()))


def test_a_dictionary_may_grow_from_batch_to_batch():
    sink = pa.BufferOutputStream()
    schema = pa.schema({"src": pa.dictionary(pa.int32(), pa.string())})
    options = pa.ipc.IpcWriteOptions(emit_dictionary_deltas=True)
    with pa.ipc.new_stream(sink, schema, options=options) as writer:
        for names in (["a"], ["a", "b"]):
            writer.write(pa.record_batch([pa.array(names).dictionary_encode()], schema=schema))
    ((_, table),) = wire.unpack_tables(sink.getvalue().to_pybytes())
    assert table["src"].to_list() == ["a", "a", "b"]
