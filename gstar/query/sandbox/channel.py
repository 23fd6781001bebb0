"""Messages between the parent and a child, as pickles on a socket.

Polars pickles a table by encoding it, which copies every value several times on each side. So a
large column of numbers without nulls crosses as a NumPy array instead: the socket reads it straight
from the sender's table, and the receiver copies it once.
"""

import pickle
import socket
from contextlib import suppress
from typing import Any

import polars as pl

LARGE_ROWS = 1 << 14
"""A smaller table is left to Polars, which spares a child the import of NumPy."""
_BUFFER_BYTES = 4 << 20
_PLAIN_NUMBERS = (pl.Int32, pl.Int64, pl.UInt32, pl.UInt64, pl.Float32, pl.Float64)


class Channel:
    def __init__(self, end: socket.socket) -> None:
        end.setblocking(True)
        with suppress(OSError):  # some systems refuse so much, where others give what they can
            end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _BUFFER_BYTES)
        self._socket = end
        self._incoming = end.makefile("rb")

    def send(self, message: Any) -> None:
        _Pickler(self, pickle.HIGHEST_PROTOCOL).dump(message)

    def write(self, content: Any) -> None:
        self._socket.sendall(content)

    def receive(self) -> Any:
        return pickle.load(self._incoming)

    def close(self) -> None:
        self._incoming.close()
        self._socket.close()


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, pl.DataFrame) and value.width and value.height >= LARGE_ROWS:
            return _received, ({column.name: _sendable(column) for column in value},)
        return NotImplemented


def _sendable(column: pl.Series) -> Any:
    is_plain = column.dtype in _PLAIN_NUMBERS and not column.has_nulls()
    return column.to_numpy() if is_plain else column


def _received(columns: dict[str, Any]) -> pl.DataFrame:
    return pl.DataFrame(
        {
            name: values if isinstance(values, pl.Series) else _copied(values)
            for name, values in columns.items()
        }
    )


def _copied(array: Any) -> pl.Series:
    """In memory that Polars owns. DuckDB may free a column without the GIL while Polars believes
    that it is held, and freeing a NumPy array then corrupts Python's heap.
    """
    borrowed = pl.Series(array)
    return borrowed[:1].append(borrowed[1:]).rechunk()
