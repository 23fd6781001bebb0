"""Ends the connections whose client has stalled, which uvicorn would keep for ever."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from gstar_server import limits

_CHECK_SECONDS = 1.0


class Connection(HttpToolsProtocol):
    """Covers headers and readers. A route that waits for a body has a timer of its own."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._header_bytes = 0
        self._unsent_bytes = 0
        self._idle_since = self.loop.time()
        self._paused_since = self.loop.time()
        self._timer = self.loop.call_later(_CHECK_SECONDS, self._check)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def shutdown(self) -> None:
        """uvicorn waits for each response to end, which a listener's never does."""
        if self.cycle and self.cycle.scope.get("listens"):
            self.transport.abort()
        else:
            super().shutdown()

    def data_received(self, data: bytes) -> None:
        self._header_bytes += len(data)
        super().data_received(data)
        if self._header_bytes > limits.HEADER_BYTES and not self.transport.is_closing():
            self.send_400_response(f"The headers have over {limits.HEADER_BYTES:,} bytes.")

    def on_headers_complete(self) -> None:
        self._advanced()
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._advanced()
        super().on_body(body)

    def resume_writing(self) -> None:
        self._paused_since = self.loop.time()
        super().resume_writing()

    def _advanced(self) -> None:
        """Single bytes of a header do not count, or a trickle of them would never time out."""
        self._header_bytes = 0
        self._idle_since = self.loop.time()

    def _check(self) -> None:
        now = self.loop.time()
        unsent = self.transport.get_write_buffer_size()
        if not unsent or unsent != self._unsent_bytes:
            self._paused_since = now
        self._unsent_bytes = unsent
        if unsent or (self.cycle and not self.cycle.response_complete):
            self._idle_since = now
        if (
            now - self._paused_since > limits.PAUSE_SECONDS
            or now - self._idle_since > limits.IDLE_SECONDS
        ):
            self.transport.abort()  # close() would wait for the client to read the rest
        else:
            self._timer = self.loop.call_later(_CHECK_SECONDS, self._check)
