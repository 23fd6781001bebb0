"""HTTP with a token, retries that apply once, and results as Arrow."""

import io
import os
import ssl
import time
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any, TypeVar
from urllib.parse import parse_qs, urlsplit

import httpx
import msgspec
import polars as pl
import pyarrow as pa

from gstar import progress
from gstar.backend.protocol import Tables
from gstar.errors import InputError, StoreError, UnavailableError
from gstar.formats import wire
from gstar.interface.outcomes import Stats

Value = TypeVar("Value")
PAUSES = (0.1, 0.3, 1.0, 2.0, 4.0)
"""The seconds before each retry."""


class Connection:
    def __init__(self, url: str, token: str | None) -> None:
        try:
            parts = urlsplit(url)
            httpx.URL(url)
        except (ValueError, httpx.InvalidURL) as error:
            raise InputError(f"A server's URL looks like http://127.0.0.1:8750: {error}.") from None
        self.url = parts._replace(fragment="").geturl().rstrip("/")
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.username:
            raise InputError("A server's URL looks like http://127.0.0.1:8750, with no user name.")
        token = (
            token or parse_qs(parts.fragment).get("token", [os.environ.get("GSTAR_TOKEN", "")])[0]
        )
        if not token.strip() or not token.isascii():
            raise StoreError(
                f"{self.url} needs a token. Set GSTAR_TOKEN to the one that `gstar serve` shows."
            )
        self._http = httpx.Client(
            base_url=self.url,
            headers={"Authorization": f"Bearer {token.strip()}"},
            timeout=httpx.Timeout(None, connect=10),
            verify=ssl.create_default_context() if parts.scheme == "https" else False,
            trust_env=parts.hostname not in ("127.0.0.1", "localhost", "::1"),
        )
        self._pauses: tuple[float, ...] = ()
        self.json("GET", "/graphs", dict[str, Any])
        self._pauses = PAUSES

    def close(self) -> None:
        self._http.close()

    @contextmanager
    def _response(
        self, method: str, path: str, accept: str, kind: str, **request: Any
    ) -> Iterator[httpx.Response]:
        if self._http.is_closed:
            raise StoreError(
                f"The store {self.url} is closed. Use results inside its `with` block."
            )
        headers = {"Accept": accept, "Idempotency-Key": uuid.uuid4().hex}
        headers |= {} if "files" in request else {"Content-Type": kind}
        repeatable = method == "GET" or not path.startswith("/cluster/")
        for pause in (*self._pauses * repeatable, None):
            try:
                built = self._http.build_request(method, path, headers=headers, **request)
                response = self._http.send(built, stream=accept == wire.ARROW)
            except httpx.TransportError as error:
                if pause is None:
                    raise UnavailableError(
                        f"{self.url} cannot be reached: {error}. Is `gstar serve` running?"
                    ) from None
            else:
                if response.status_code != 429 or pause is None:
                    break
                response.close()
            progress.check()
            time.sleep(pause or 0)
        with closing(response):
            if not response.is_success:
                raise self._refusal(response)
            yield response

    def _refusal(self, response: httpx.Response) -> Exception:
        try:
            return wire.error_from(msgspec.json.decode(response.read())["error"])
        except (msgspec.DecodeError, KeyError, TypeError):
            return UnavailableError(
                f"{self.url} answered {response.status_code}, unlike a gstar server. Check the URL."
            )

    def json(
        self,
        method: str,
        path: str,
        answer: type[Value],
        kind: str = "application/json",
        **request: Any,
    ) -> Value:
        with self._response(method, path, "application/json", kind, **request) as response:
            try:
                return msgspec.json.decode(response.content, type=answer)
            except msgspec.MsgspecError:
                raise self._refusal(response) from None

    def tables(
        self, method: str, path: str, body: Any = None, stats: Stats | None = None
    ) -> Tables:
        content = None if body is None else encoded(body)
        with self._response(
            method, path, wire.ARROW, "application/json", content=content
        ) as response:
            try:
                reader = pa.ipc.open_stream(
                    io.BufferedReader(_Body(response.iter_bytes()), 1 << 16)
                )
                sent = False
                while True:
                    progress.check()
                    batch, marks = reader.read_next_batch_with_custom_metadata()
                    ending = msgspec.json.decode(marks[wire.END]) if marks else {}
                    if "error" in ending:
                        raise wire.error_from(ending["error"])
                    if ending and stats:
                        vars(stats).update(ending["stats"])
                    if not (ending and sent):
                        yield pl.DataFrame(batch)
                    if ending:
                        list(reader)
                        return
                    sent = True
            except (httpx.TransportError, pa.ArrowException, OSError, StopIteration):
                raise UnavailableError(
                    f"The answer from {self.url} was cut off. Ask again."
                ) from None


def encoded(body: Any) -> bytes:
    try:
        return msgspec.json.encode(body, enc_hook=lambda value: value.tolist())
    except (TypeError, AttributeError) as error:
        raise InputError(f"A server takes only plain values: {error}.") from None


class _Body(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._left = chunks, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._left = self._left or memoryview(next(self._chunks, b""))
        count = min(len(buffer), len(self._left))
        buffer[:count], self._left = self._left[:count], self._left[count:]
        return count
