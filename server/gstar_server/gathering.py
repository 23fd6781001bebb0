"""Gathers the small requests that arrive together, so that one call serves them all."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Generic, TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

MOST_LINGER_SECONDS = 0.02


class Gatherer(Generic[Item, Outcome]):
    """One call runs at a time. The senders that it answers mostly come straight back, so the next
    call lingers until they have, for as long as a call takes: no more can be saved. A lone sender
    never waits.
    """

    def __init__(
        self, serve: Callable[[list[Item]], Awaitable[Sequence[Outcome | BaseException]]]
    ) -> None:
        self._serve = serve
        self._waiting: dict[asyncio.Future[Outcome], Item] = {}
        self._expected = 0
        self._linger_seconds = 0.0
        self._complete = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    async def outcome(self, item: Item) -> Outcome:
        future: asyncio.Future[Outcome] = asyncio.get_running_loop().create_future()
        self._waiting[future] = item
        if len(self._waiting) >= self._expected:
            self._complete.set()
        self._task = self._task or asyncio.create_task(self._drain())
        return await future

    async def _drain(self) -> None:
        while self._waiting:
            with suppress(TimeoutError):
                async with asyncio.timeout(self._linger_seconds):
                    await self._complete.wait()
            group, self._waiting = self._waiting, {}
            outcomes: Sequence[Outcome | BaseException]
            started = time.monotonic()
            try:
                outcomes = await self._serve(list(group.values()))
            except BaseException as error:  # or these, and all later ones, would wait for ever
                outcomes = [error] * len(group)
            self._linger_seconds = min(time.monotonic() - started, MOST_LINGER_SECONDS)
            self._expected = len(group) + len(self._waiting)
            self._complete.clear()
            for future, outcome in zip(group, outcomes, strict=True):
                if future.cancelled():
                    continue
                if isinstance(outcome, BaseException):
                    future.set_exception(outcome)
                else:
                    future.set_result(outcome)
        self._task = None
