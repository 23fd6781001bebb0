"""What routes share: the store, the threads that work on it, and the two ways to answer."""

import asyncio
import logging
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

import msgspec
import polars as pl
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from gstar import CancelledError, InputError, Store
from gstar.backend.local import LocalBackend
from gstar.backend.protocol import Tables
from gstar_server import encoding, errors, limits
from gstar_server.bodies import NDJSON
from gstar_server.errors import Failure, RefusalError
from gstar_server.metrics import Metrics
from gstar_server.work import Job, Question, Work

Value = TypeVar("Value")
MAINTENANCE_SECONDS = 10.0


class Service:
    def __init__(self, store: Store) -> None:
        if not isinstance(store.backend, LocalBackend):
            raise InputError("A server needs a store's folder, not a URL.")
        self.backend, self.work, self.metrics = store.backend, Work(), Metrics()
        self.scratch = tempfile.TemporaryDirectory(prefix="gstar-server-")
        self._threads = ThreadPoolExecutor(limits.WRITES + 8, "gstar-call")
        self._splitter = ThreadPoolExecutor(1, "gstar-split")
        self._writes, self._stopping = 0, threading.Event()
        self.backend.schedule, self.backend.unpacked_limit = (
            self._splitter.submit,
            limits.UPLOAD_BYTES,
        )
        self.metrics.queries.set_function(lambda: len(self.work.unfinished()))
        self.metrics.disk.set_function(self.backend.database.disk_bytes)
        chores = (
            (0.1, self.backend.seal_due),
            (0.1, self.work.enforce_time_limit),
            (MAINTENANCE_SECONDS, self.backend.maintain),
        )
        self._chores = [
            threading.Thread(target=self._repeat, args=chore, daemon=True) for chore in chores
        ]
        for thread in self._chores:
            thread.start()

    def _repeat(self, seconds: float, chore: Callable[[], None]) -> None:
        while not self._stopping.wait(seconds):
            try:
                chore()
            except Exception as error:
                logging.getLogger("gstar").warning("%s failed: %r", chore.__name__, error)
                self._stopping.wait(5)

    def close(self) -> None:
        self._stopping.set()
        self.work.close()
        self._threads.shutdown()
        for thread in self._chores:
            thread.join()
        self._splitter.shutdown(cancel_futures=True)
        self.scratch.cleanup()

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Counts a write from before its body is read."""
        if self._writes >= limits.WRITES:
            raise RefusalError("busy", f"{limits.WRITES} writes are under way. Try again shortly.")
        self._writes += 1
        try:
            yield
        finally:
            self._writes -= 1

    async def outcome(self, work: Callable[[], Value]) -> Value:
        """It runs to its end even if the client goes away."""
        return await asyncio.get_running_loop().run_in_executor(self._threads, work)

    async def call(self, work: Callable[[], Any], status: int = 200) -> Response:
        return as_json(await self.outcome(work), status)

    def answer(self, request: Request, query: str, question: Question) -> Response:
        return _Streamed(
            self.work, Job(query, request.scope["role"]), question, encoding.negotiated(request)
        )

    def table(self, request: Request, make: Callable[[], pl.DataFrame]) -> Response:
        def tables(_: object) -> Tables:
            yield make()

        return self.answer(request, request.url.path, tables)


def service_of(request: Request) -> Service:
    return request.app.state.service  # type: ignore[no-any-return]


def as_json(value: Any, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, media_type="application/json")


class _Streamed(Response):
    """A failure before the first bytes is an error response. A later one drops the connection."""

    def __init__(self, work: Work, job: Job, question: Question, media: str) -> None:
        super().__init__()
        self._job, self._media = job, media
        self._chunks: asyncio.Queue[bytes | None] = asyncio.Queue()
        self._room, loop = threading.Semaphore(4), asyncio.get_running_loop()

        def consume(tables: Iterator[pl.DataFrame]) -> None:
            for chunk in encoding.encode(tables, media, self._stats):
                while not self._room.acquire(timeout=0.1):
                    if job.watch.cancelled:
                        raise CancelledError("The work was cancelled.")
                    if job.pacer:
                        job.pacer.step_aside()
                loop.call_soon_threadsafe(self._chunks.put_nowait, chunk)

        def finish() -> None:
            loop.call_soon_threadsafe(self._chunks.put_nowait, None)

        work.start(job, question, consume, finish)

    def _stats(self) -> Any:
        self._job.stats.seconds = time.monotonic() - self._job.started
        return self._job.stats

    async def _cancel_on_disconnect(self, receive: Receive) -> None:
        while (await receive())["type"] != "http.disconnect":
            pass
        self._job.watch.cancel()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        listener = asyncio.create_task(self._cancel_on_disconnect(receive))
        try:
            await self._send(scope, receive, send)
        finally:
            listener.cancel()
            self._job.watch.cancel()

    async def _send(self, scope: Scope, receive: Receive, send: Send) -> None:
        job, first = self._job, await self._chunks.get()
        chunk = None if first is None else await self._chunks.get()
        if chunk is None:
            headers = {"GStar-Stats": msgspec.json.encode(self._stats()).decode()}
            whole = (
                errors.response(job.error, scope["path"])
                if job.error
                else Response(first, 200, headers, self._media)
            )
            await whole(scope, receive, send)
            return
        await send(
            {
                "type": "http.response.start",
                "status": 200,
                "headers": [(b"content-type", self._media.encode())],
            }
        )
        await send({"type": "http.response.body", "body": first, "more_body": True})
        while chunk is not None:
            self._room.release()
            await send({"type": "http.response.body", "body": chunk, "more_body": True})
            chunk = await self._chunks.get()
        last = b""
        if job.error and self._media == NDJSON:
            last = msgspec.json.encode(Failure(errors.problem(job.error, scope["path"]))) + b"\n"
        await send({"type": "http.response.body", "body": last, "more_body": bool(job.error)})
