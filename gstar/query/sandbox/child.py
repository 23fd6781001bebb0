"""The child's side: it makes one object, the tenant, and calls its methods as the parent asks.

A call is (method, arguments). Its answer is any number of ITEM and WANT messages, then DONE or
FAILED. The parent answers each WANT. All are pickles.
"""

import os
import pkgutil
import resource
import shutil
import socket
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from gstar.errors import GStarError
from gstar.query.sandbox.channel import Channel

ITEM, WANT, DONE, FAILED = range(4)
ENTER = "enter"
"""The call that makes the tenant, from its "module:class" and arguments."""

_turn = threading.Lock()
"""Held to use the channel, and between calls, when the parent is not listening."""
_readings = count()
_channel: Channel


def fed(feed: int) -> Iterator[Any]:
    """The items of one of the parent's feeds, from the first. Any thread may read them."""
    reading = next(_readings)
    while True:
        with _turn:
            _channel.send((WANT, (feed, reading)))
            item = _channel.receive()
        if item is None:
            return
        yield item


def main() -> None:
    global _channel
    descriptor, parent, ceiling = map(int, sys.argv[1:])
    _channel = Channel(socket.socket(fileno=descriptor))
    _confine(ceiling)
    threading.Thread(target=_follow, args=(parent,), daemon=True).start()
    sys.modules["pyarrow"] = None  # type: ignore[assignment]  # DuckDB would spend long importing it
    try:
        import duckdb  # noqa: F401

        _serve()
    finally:
        _leave()


def _confine(ceiling: int) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # a lower limit is in force
        resource.setrlimit(resource.RLIMIT_DATA, (ceiling, ceiling))
    with suppress(OSError):  # if Linux runs out of memory, it should kill this process first
        Path("/proc/self/oom_score_adj").write_text("1000")


def _follow(parent: int) -> None:
    """A query must not run on after its caller was killed."""
    while os.getppid() == parent:
        time.sleep(0.5)
    _leave()


def _leave() -> None:
    shutil.rmtree(os.environ["TMPDIR"], ignore_errors=True)
    os._exit(1)


def _serve() -> None:
    tenant = None
    _turn.acquire()
    while True:
        method, arguments = _channel.receive()
        _turn.release()
        outcome: tuple[int, Any]
        try:
            if method == ENTER:
                tenant = pkgutil.resolve_name(arguments[0])(*arguments[1:])
                outcome = DONE, None
            else:
                outcome = DONE, _sent(getattr(tenant, method)(*arguments))
        except (GStarError, MemoryError) as error:
            outcome = FAILED, error.with_traceback(None)
        except Exception:
            outcome = FAILED, RuntimeError(traceback.format_exc())
        _turn.acquire()
        _channel.send(outcome)


def _sent(result: Any) -> Any:
    """Sends an iterator's items as they come; any other result is the call's value."""
    if not isinstance(result, Iterator):
        return result
    for item in result:
        with _turn:
            _channel.send((ITEM, item))
    return None
