"""Values with snapshot sets. A set is an integer with a bit for each position.

    [(0b011, "a"), (0b100, "b")]      "a" at positions 0 and 1, and "b" at position 2

`set & -set` is a set's lowest bit. Adding that to the set carries into the bit after its first run.
"""

import copy
import pickle
from collections.abc import Hashable, Iterable, Iterator
from typing import Any, TypeVar

Value = TypeVar("Value")
Shared = list[tuple[int, Value]]

_ATOMS = frozenset({int, float, str, bool, bytes, type(None)})


def span(first: int, stop: int) -> int:
    return (1 << stop) - (1 << first)


def runs(snapshots: int) -> Iterator[tuple[int, int]]:
    """The first and the stop of each unbroken run of a set."""
    while snapshots:
        lowest = snapshots & -snapshots
        beyond = snapshots + lowest & ~snapshots
        yield lowest.bit_length() - 1, beyond.bit_length() - 1
        snapshots &= -beyond


def union(items: Shared[Any]) -> int:
    every = 0
    for snapshots, _ in items:
        every |= snapshots
    return every


def fingerprint(value: Any) -> Hashable:
    """Equal for two values only if no program could tell them apart."""
    kind: Any = type(value)
    if kind in _ATOMS:
        return kind, value if value else repr(value)
    if kind in (tuple, list):
        return kind, *map(fingerprint, value)
    try:
        return pickle.dumps(value)
    except (pickle.PicklingError, TypeError, AttributeError):
        return id(value)


def own(value: Value) -> Value:
    """A copy that may be changed without touching other snapshots."""
    return value if type(value) in _ATOMS else copy.deepcopy(value)


def merged(items: Shared[Value]) -> Shared[Value]:
    """Equal values under one set."""
    if len(items) == 1:
        return items
    by_value: dict[Hashable, tuple[int, Value]] = {}
    for snapshots, value in items:
        key = fingerprint(value)
        by_value[key] = (by_value[key][0] | snapshots if key in by_value else snapshots), value
    return list(by_value.values())


def classes(within: int, items: Iterable[tuple[int, Value]]) -> Shared[list[Value]]:
    """`within`, cut into sets that see the same items, each with those items in order."""
    found: Shared[list[Value]] = [(within, [])] if within else []
    for snapshots, value in items:
        for at in range(len(found)):
            members, seen = found[at]
            if members & snapshots:
                if members & ~snapshots:
                    found.append((members & ~snapshots, seen.copy()))
                    found[at] = members & snapshots, seen
                seen.append(value)
    return found


def without(items: Shared[Value], snapshots: int) -> Shared[Value]:
    return [(members & ~snapshots, value) for members, value in items if members & ~snapshots]
