"""What JSON objects would make as a table, found without building a value."""

import numpy as np
from numpy.typing import NDArray

from gstar import LimitError
from gstar.compiled import kernel
from gstar.formats.delimited import MAX_COLUMNS
from gstar.model.updates import check_empty_cells
from gstar_server import limits
from gstar_server.bodies import too_deep

_QUOTE, _BACKSLASH, _COLON, _BRACE, _SPACE, _MINUS, _ZERO, _NINE = b'"\\:{ -09'
_OPENERS, _CLOSERS, _FRACTION_MARKS = tuple(b"[{"), tuple(b"]}"), tuple(b".eE")
_TEXT, _INTEGER, _FLOAT, _TRUE, _FALSE, _NULL = b'"0.tfn'
_OTHER = 0
"""A list, an object or a very long integer, whose type its first bytes do not settle."""
_SAFE_DIGITS = 18
_MOST_SLOTS = 1 << 15
"""Twice what MAX_COLUMNS names take, each alone and with every kind of value."""


def check_objects(content: bytes) -> int:
    """Polars gives every object a cell for every name, and recurses into what is nested.

    Returns the offset after which no name has a new kind of value. Inferring types from the rest
    would take Polars longer than reading it.
    """
    slots = np.zeros(min(4 << len(content).bit_length(), _MOST_SLOTS), np.uint64)
    text = np.frombuffer(content, np.uint8)
    objects, members, names, deepest, settled = _survey(text, slots, MAX_COLUMNS)
    if deepest > limits.NESTING:
        raise too_deep()
    if names > MAX_COLUMNS:
        raise LimitError(
            f"The batch has over {MAX_COLUMNS:,} different names. Give events the same ones."
        )
    check_empty_cells(objects * names - members, "The batch")
    return settled


@kernel
def _survey(
    text: NDArray[np.uint8], slots: NDArray[np.uint64], most_names: int
) -> tuple[int, int, int, int, int]:
    objects = members = names = depth = deepest = settled = 0
    name = np.uint64(1)  # the FNV-1a hash of the latest string
    at = 0
    while at < len(text) and names <= most_names:
        byte = text[at]
        at += 1
        if byte == _QUOTE:
            name = np.uint64(0xCBF29CE484222325)
            is_escaped = False
            while at < len(text) and (is_escaped or text[at] != _QUOTE):
                name = _mixed(name, text[at])
                is_escaped = text[at] == _BACKSLASH and not is_escaped
                at += 1
            at += 1
        elif byte == _COLON:
            members += 1
            kind = _kind_at(text, at)
            if _is_new(slots, _mixed(_mixed(name, _QUOTE), kind)) or kind == _OTHER:
                names += _is_new(slots, name)
                settled = at
        elif byte in _OPENERS:
            objects += byte == _BRACE
            depth += 1
            deepest = max(deepest, depth)
        elif byte in _CLOSERS:
            depth -= 1
    return objects, members, names, deepest, settled


@kernel
def _mixed(state: np.uint64, byte: int) -> np.uint64:
    return (state ^ np.uint64(byte)) * np.uint64(0x100000001B3)


@kernel
def _is_new(slots: NDArray[np.uint64], digest: np.uint64) -> bool:
    """Adds it to an open-addressed set, which must have room."""
    slot = np.int64(digest >> np.uint64(32)) & len(slots) - 1
    while slots[slot] and slots[slot] != digest:
        slot = slot + 1 & len(slots) - 1
    is_new: bool = slots[slot] == 0
    slots[slot] = digest
    return is_new


@kernel
def _kind_at(text: NDArray[np.uint8], at: int) -> int:
    while at < len(text) and text[at] <= _SPACE:
        at += 1
    start = at
    while at < len(text) and (_ZERO <= text[at] <= _NINE or text[at] == _MINUS):
        at += 1
    if at == len(text) or at - start > _SAFE_DIGITS:
        return _OTHER
    if at > start:
        return _FLOAT if text[at] in _FRACTION_MARKS else _INTEGER
    return int(text[at]) if text[at] in (_TEXT, _TRUE, _FALSE, _NULL) else _OTHER
