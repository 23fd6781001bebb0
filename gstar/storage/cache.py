"""Decoded blocks that were used lately. Blocks never change, so nothing here goes stale."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

Value = TypeVar("Value")


class Cache:
    def __init__(self, capacity: int = 256 << 20) -> None:
        self._room = capacity
        self._entries: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: Hashable, size: int, make: Callable[[], Value]) -> Value:
        """The value under `key`, made if absent. `size` is about the bytes that it takes."""
        with self._lock:
            if key in self._entries:
                self._entries.move_to_end(key)
                return cast(Value, self._entries[key][0])
        value, size = make(), size + 500
        with self._lock:
            if key not in self._entries:
                self._entries[key] = value, size
                self._room -= size
            while self._room < 0 and len(self._entries) > 1:
                self._room += self._entries.popitem(last=False)[1][1]
        return value

    def forget(self, key: Hashable) -> None:
        with self._lock:
            self._room += self._entries.pop(key, (None, 0))[1]
