"""Runs of versions as tiles: boxes of the adjacency matrix of about TILE_ROWS rows.

        dst ->
    src +----+---+-----+     A run is cut into strips by src, and each strip into tiles by dst.
     |  | 0  | 1 |  2  |     A vertex's out-edges lie in one strip, and its in-edges in one tile
     v  +--+-+---++----+     of each strip, so either is found in the square root of the tiles,
        |3 |  4   | 5  |     with no second copy of the edges.
        +--+------+----+

A row's key is its cell number within the box, stored as the gap from the row before.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gstar import threads
from gstar.compiled import kernel
from gstar.model.arrays import Ints, Longs
from gstar.model.grouping import groups_of
from gstar.model.matching import keys_of, stable_order
from gstar.model.versions import Versions
from gstar.storage import codec
from gstar.storage.records import Block, Run, Tile, size_of
from gstar.storage.transactions import Reading, Writing

TILE_ROWS = 1 << 15


class Columns(NamedTuple):
    """What to read besides keys and lifetimes."""

    weight: bool
    attributes: Mapping[str, pl.DataType]


Picker = Callable[[Tile, Callable[[], Longs]], Longs | None]
"""From a tile and a way to get its keys, the rows that are wanted."""


def write_run(writing: Writing, rows: Versions, part: int, endings: bool, fresh: bool) -> Run:
    count = writing.threads if len(rows) > 2 * TILE_ROWS else 1
    tiles = []
    for tile in threads.in_order(lambda box: _pack(rows[box]), _boxes(rows), count):
        for column in ("keys", "first", "stop", "weight"):
            if isinstance(content := getattr(tile, column), bytes):
                setattr(tile, column, writing.put(content))
        tile.attributes = {name: writing.put(content) for name, content in tile.attributes.items()}
        tiles.append(tile)
    index = writing.put_record(tiles)
    size = size_of(index) + sum(size_of(block) for tile in tiles for block in tile.blocks())
    return Run(part, endings, len(rows), size, _span(rows.first), _span(rows.stop), index, fresh)


def tiles_of(reading: Reading, run: Run) -> list[Tile]:
    return reading.records(run.tiles, Tile)


def blocks_of(reading: Reading, run: Run) -> list[Block]:
    return [run.tiles, *(block for tile in tiles_of(reading, run) for block in tile.blocks())]


def _span(values: Ints) -> tuple[int, int]:
    return int(values.min()), int(values.max())


def _boxes(rows: Versions) -> Iterator[Longs]:
    keys = rows.keys
    order = np.arange(len(rows)) if (keys[1:] > keys[:-1]).all() else stable_order(*rows.pairs)
    count = math.ceil(len(rows) / TILE_ROWS)
    across = math.isqrt(count) if rows.dst.any() else 1
    for strip in np.array_split(order, math.ceil(count / across)):
        if across == 1:
            yield strip
            continue
        dst = rows.dst[strip]
        limits = np.sort(dst[::8])[np.arange(1, across) * len(dst[::8]) // across]
        yield from (strip[box] for box in groups_of(limits.searchsorted(dst).astype(np.int32)))


def _pack(rows: Versions) -> Tile:
    """The tile, with the content of each column in place of its block."""
    src, dst = (int(rows.src[0]), int(rows.src[-1])), _span(rows.dst)
    cells = (rows.src - np.int64(src[0])) * (dst[1] - dst[0] + 1) + (rows.dst - dst[0])
    cells[1:] -= cells[:-1].copy()
    attributes = {
        name: codec.pack_table(values.to_frame(""))
        for name, values in rows.attributes.items()
        if values.null_count() < len(values)
    }
    weight = 1.0 if rows.weight is None else pack_unless_constant(rows.weight)
    lives = pack_unless_constant(rows.first), pack_unless_constant(rows.stop)
    return Tile(len(rows), src, dst, codec.pack(cells), *lives, weight, attributes)


def pack_unless_constant(values: NDArray[Any]) -> Any:
    return values[0].item() if (values == values[0]).all() else codec.pack(values)


def _allocate(count: int, tiles: Sequence[Tile], columns: Columns) -> Versions:
    weighted = columns.weight and any(tile.weight != 1.0 for tile in tiles)
    src, dst, first, stop = (np.empty(count, np.int32) for _ in range(4))
    return Versions(src, dst, first, stop, np.empty(count) if weighted else None)


def _numbers(tile: Tile, out: Versions) -> Iterator[tuple[Block | float, NDArray[Any]]]:
    yield tile.first, out.first
    yield tile.stop, out.stop
    if out.weight is not None:
        yield tile.weight, out.weight


def _write_ends(reading: Reading, tile: Tile, src: Ints, dst: Ints) -> None:
    gaps = np.empty(tile.rows, np.int64)
    codec.unpack(reading.get(tile.keys)).write_to(gaps)
    _follow_gaps(gaps, tile.src[0], *tile.dst, src, dst)


@kernel
def _follow_gaps(gaps: Longs, row: int, left: int, right: int, src: Ints, dst: Ints) -> None:
    cell, width = np.uint64(0), np.uint64(right + 1 - left)
    for at in range(len(gaps)):
        cell += np.uint64(gaps[at])
        src[at], dst[at] = np.uint64(row) + cell // width, np.uint64(left) + cell % width


def _attribute(reading: Reading, tile: Tile, name: str, kind: pl.DataType) -> pl.Series:
    if name not in tile.attributes:
        return pl.Series(name, dtype=kind).extend_constant(None, tile.rows)
    return codec.unpack_table(reading.get(tile.attributes[name])).to_series().cast(kind).alias(name)


def _attributes(
    columns: Columns, read: Callable[[str, pl.DataType], list[pl.Series]]
) -> dict[str, pl.Series]:
    return {
        name: pl.concat([pl.Series(name, dtype=kind), *read(name, kind)], rechunk=True)
        for name, kind in columns.attributes.items()
    }


def read_all(reading: Reading, runs: Sequence[Run], columns: Columns) -> Versions:
    """Every row of the runs, decoded straight into place."""
    tiles = [tile for run in runs for tile in tiles_of(reading, run)]
    offsets = [0, *accumulate(tile.rows for tile in tiles)]
    out = _allocate(offsets[-1], tiles, columns)

    def decode(indices: range) -> None:
        for index in indices:
            place = out[offsets[index] : offsets[index + 1]]
            _write_ends(reading, tiles[index], place.src, place.dst)
            for stored, target in _numbers(tiles[index], place):
                if isinstance(stored, bytes):
                    codec.unpack(reading.get(stored)).write_to(target)
                else:
                    target.fill(stored)

    shares = [range(len(tiles))[start : start + 16] for start in range(0, len(tiles), 16)]
    list(threads.in_order(decode, shares, reading.threads if len(out) > 16 * TILE_ROWS else 1))
    out.attributes.update(
        _attributes(columns, lambda name, kind: [_attribute(reading, t, name, kind) for t in tiles])
    )
    return out


def read_picked(reading: Reading, runs: Sequence[Run], pick: Picker, columns: Columns) -> Versions:
    """A few rows of the runs, by way of the cache."""

    def keys(tile: Tile) -> Longs:
        def decode() -> Longs:
            src, dst = np.empty((2, tile.rows), np.int32)
            _write_ends(reading, tile, src, dst)
            return keys_of(src, dst)

        return reading.cache.get(tile.keys, 8 * tile.rows, decode)

    def numbers(block: Block, rows: int) -> codec.Column:
        size = max(2 * rows, size_of(block))
        return reading.cache.get(block, size, lambda: codec.unpack(reading.get(block)))

    def attribute(tile: Tile, name: str, kind: pl.DataType) -> pl.Series:
        key = tile.keys, name, str(kind)
        return reading.cache.get(key, 24 * tile.rows, lambda: _attribute(reading, tile, name, kind))

    found = []
    for run in runs:
        for tile in tiles_of(reading, run):
            rows = pick(tile, lambda: keys(tile))  # noqa: B023
            if rows is not None and len(rows):
                found.append((tile, rows))
    out = _allocate(sum(len(rows) for _, rows in found), [tile for tile, _ in found], columns)
    start = 0
    for tile, rows in found:
        place, picked = slice(start, start + len(rows)), keys(tile)[rows]
        out.src[place], out.dst[place] = picked >> 32, picked & 0xFFFFFFFF
        for stored, target in _numbers(tile, out):
            if isinstance(stored, bytes):
                numbers(stored, tile.rows).write_to(target[place], rows)
            else:
                target[place] = stored
        start += len(rows)
    out.attributes.update(
        _attributes(columns, lambda name, kind: [attribute(t, name, kind)[r] for t, r in found])
    )
    return out


def with_keys(wanted: Longs) -> Picker:
    """Picks every version of these distinct, ascending keys."""
    few = wanted.tolist() if len(wanted) <= 4096 else None

    def pick(tile: Tile, keys: Callable[[], Longs]) -> Longs | None:
        strip = tile.src[0] << 32, tile.src[1] + 1 << 32
        if few is None:
            low, high = wanted.searchsorted(strip).tolist()
        else:
            low, high = bisect_left(few, strip[0]), bisect_left(few, strip[1])
            while low < high and not tile.dst[0] <= few[low] & 0xFFFFFFFF <= tile.dst[1]:
                low += 1
        return _rows_with(keys(), wanted[low:high], *tile.dst) if low < high else None

    return pick


def touching(vertices: Ints, out: bool, into: bool) -> Picker:
    """Picks the edges out of, or into, these ascending vertices."""
    lowest, highest = int(vertices[0]), int(vertices[-1])
    span = np.array([lowest << 32, lowest + 1 << 32])

    def pick(tile: Tile, keys: Callable[[], Longs]) -> Longs | None:
        hit = None
        for wanted, (low, high), half in ((out, tile.src, 1), (into, tile.dst, 0)):
            if wanted and low <= highest and lowest <= high:
                if lowest == highest and half and not into:
                    return np.arange(*keys().searchsorted(span).tolist())
                ends = keys().view(np.int32)[half::2]
                here = ends == lowest if lowest == highest else np.isin(ends, vertices)
                hit = here if hit is None else hit | here
        return None if hit is None else np.flatnonzero(hit)

    return pick


@kernel
def _rows_with(stored: Longs, wanted: Longs, least_dst: int, most_dst: int) -> Longs:
    rows, count = np.empty(len(stored), np.int64), 0
    for key in wanted:
        low, high = 0, len(stored) if least_dst <= key & 0xFFFFFFFF <= most_dst else 0
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if stored[middle] < key else (low, middle)
        while low < len(stored) and stored[low] == key:
            rows[count] = low
            count, low = count + 1, low + 1
    return rows[:count].copy()
