"""Follows a question as server-sent events, and reconnects where it left off."""

import logging
import time

import httpx
import msgspec
import polars as pl
from httpx_sse import EventSource, SSEError

from gstar import progress
from gstar.backends.protocol import NoticeStream
from gstar.backends.remote.connection import PAUSES, Connection, sleep
from gstar.errors import UnavailableError
from gstar.formats import wire
from gstar.operations.outcomes import Notice

RECONNECT_SECONDS = 300.0


class _Rows(msgspec.Struct):
    arrow: list[bytes]


def notices(server: Connection, body: bytes, after: str | None) -> NoticeStream:
    """Only a first connection that fails is an error at once."""
    deadline = None
    was_connected = False
    while True:
        try:
            with server.events("/follow?rows=arrow", body, after) as response:
                was_connected = True
                deadline = None
                for event in EventSource(response).iter_sse():
                    progress.check()
                    if event.event == "error":
                        raise wire.error_from(event.json()["error"])
                    if event.event == "rows":
                        notice = msgspec.json.decode(event.data, type=Notice)
                        pieces = msgspec.json.decode(event.data, type=_Rows).arrow
                        after = notice.id
                        yield notice, pl.concat(t for p in pieces for _, t in wire.unpack_tables(p))
            failure = UnavailableError(f"{server.url} ended the stream. Check the server.")
        except UnavailableError as error:
            failure = error
        except (httpx.TransportError, SSEError) as error:
            failure = UnavailableError(f"The stream from {server.url} was cut off: {error}.")
        if not was_connected or (deadline and time.monotonic() > deadline):
            raise failure
        if deadline is None:
            logging.getLogger("gstar").warning("Lost %s. Reconnecting.", server.url)
        sleep(PAUSES[0] if deadline is None else PAUSES[2])
        deadline = deadline or time.monotonic() + RECONNECT_SECONDS
