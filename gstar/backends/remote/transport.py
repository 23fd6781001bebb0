"""Sockets whose waits can be cancelled, and that tell a silent server from a busy one.

httpx can only wait for a fixed time, and a query may rightly take an hour. So this transport waits
in short steps, and between them consults the request's `Patience`.
"""

import select
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import httpcore
import httpx

from gstar import progress

STEP_SECONDS = 0.1
_WRITE_BYTES = 1 << 16
"""Little enough that a socket with room takes it without blocking."""
_KEEPALIVE_SECONDS = 4.0
"""The server closes an idle connection after five."""


class SilenceError(Exception):
    """The server has given no sign of life for too long."""


@dataclass(frozen=True)
class Patience:
    seconds: float
    """For which the server may give no sign of life."""
    is_working: Callable[[], bool] = lambda: False
    """Asks the server whether it still works on the request, which is such a sign."""

    def wait(self, is_ready: Callable[[], bool]) -> None:
        """`is_ready` may block for a step."""
        heard = asked = time.monotonic()
        while not is_ready():
            progress.check()
            if time.monotonic() - asked > self.seconds / 6:
                if self.is_working():
                    heard = time.monotonic()
                asked = time.monotonic()
            if time.monotonic() - heard > self.seconds:
                raise SilenceError(f"gave no sign of life for {self.seconds:g} s")


_patience: ContextVar[Patience] = ContextVar("patience")


@contextmanager
def _using(patience: Patience) -> Iterator[None]:
    """Around each call of httpcore, whose errors become those of httpx."""
    token = _patience.set(patience)
    try:
        yield
    except (httpcore.ConnectError, httpcore.ConnectTimeout) as error:
        raise httpx.ConnectError(str(error)) from None
    except httpcore.ProxyError as error:
        raise httpx.ProxyError(str(error)) from None
    except (httpcore.NetworkError, httpcore.TimeoutException, httpcore.ProtocolError) as error:
        raise httpx.TransportError(str(error)) from None
    finally:
        _patience.reset(token)


class Transport(httpx.BaseTransport):
    """Each request brings its Patience as the extension `patience`."""

    def __init__(self, tls: ssl.SSLContext | None, proxy: httpcore.Proxy | None) -> None:
        self._pool = httpcore.ConnectionPool(
            tls,
            proxy,
            max_connections=None,
            max_keepalive_connections=20,
            keepalive_expiry=_KEEPALIVE_SECONDS,
            network_backend=_Network(),
        )

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        assert isinstance(request.stream, httpx.SyncByteStream)
        url = request.url
        patience = request.extensions["patience"]
        sent = httpcore.Request(
            request.method,
            httpcore.URL(
                scheme=url.raw_scheme, host=url.raw_host, port=url.port, target=url.raw_path
            ),
            headers=request.headers.raw,
            content=request.stream,
            extensions=request.extensions,
        )
        with _using(patience):
            answer = self._pool.handle_request(sent)
        return httpx.Response(answer.status, headers=answer.headers, stream=_Body(answer, patience))

    def close(self) -> None:
        self._pool.close()


class _Body(httpx.SyncByteStream):
    def __init__(self, answer: httpcore.Response, patience: Patience) -> None:
        self._answer = answer
        self._patience = patience

    def __iter__(self) -> Iterator[bytes]:
        pieces = self._answer.iter_stream()
        while True:
            with _using(self._patience):
                piece = next(pieces, None)
            if piece is None:
                return
            yield piece

    def close(self) -> None:
        self._answer.close()


class _Network(httpcore.SyncBackend):
    def connect_tcp(self, *arguments: Any, **options: Any) -> httpcore.NetworkStream:
        return _Stream(super().connect_tcp(*arguments, **options))


class _Stream(httpcore.NetworkStream):
    def __init__(self, inner: httpcore.NetworkStream) -> None:
        self._inner = inner

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        received = b""

        def has_read() -> bool:
            nonlocal received
            try:
                received = self._inner.read(max_bytes, STEP_SECONDS)
            except httpcore.ReadTimeout:
                return False
            return True

        _patience.get().wait(has_read)
        return received

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        """A write that times out cannot be taken up again, so it first waits for room."""
        patience = _patience.get()
        room = select.poll()
        room.register(self.get_extra_info("socket"), select.POLLOUT)
        for start in range(0, len(buffer), _WRITE_BYTES):
            progress.check()
            patience.wait(lambda: bool(room.poll(1000 * STEP_SECONDS)))
            self._inner.write(buffer[start : start + _WRITE_BYTES], patience.seconds)

    def start_tls(self, *arguments: Any, **options: Any) -> httpcore.NetworkStream:
        return _Stream(self._inner.start_tls(*arguments, **options))

    def get_extra_info(self, info: str) -> Any:
        return self._inner.get_extra_info(info)

    def close(self) -> None:
        self._inner.close()
