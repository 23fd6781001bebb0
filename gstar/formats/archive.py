"""A whole graph in one Parquet file.

Each row has `src`, `dst` (null for a vertex), `weight`, and attributes as `edge.NAME` and
`vertex.NAME`. A version also has its `first` and `last` snapshot. An event has `time`, `end`,
`sequence` and `shape` instead.

The file's metadata holds the `Header` as JSON, and a checksum of that and the rows. A file from
gstar 0.1 has neither events nor a checksum.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import msgspec
import numpy as np
import polars as pl
import xxhash

from gstar.errors import InputError
from gstar.model.arrays import Longs
from gstar.model.attributes import TYPES, type_name
from gstar.model.clock import Clock
from gstar.model.contents import Contents, Header, LogOptions
from gstar.model.events import ALWAYS, NEVER, Events
from gstar.model.folding import united
from gstar.model.ids import IdRange, narrowest
from gstar.model.keyed import Keyed
from gstar.model.versions import Versions

_HEADER, _CHECKSUM = "gstar", "gstar.checksum"
_OF_EVENTS = ("time", "end", "sequence", "shape")
_NO_CODES = np.empty(0, np.int32)


def batches(contents: Contents, size: int) -> Iterator[pl.DataFrame]:
    """The file's rows, after one that has the header in a column of its own.

    So one request gives all of an export, in one state of the graph.
    """
    numbers, clock = np.array(contents.header.numbers, np.int64), _clock(contents.header)

    def frame(rows: Keyed, kind: str) -> pl.DataFrame:
        columns = {"src": contents.ids.gather(rows.src)}
        if kind == "edge":
            columns |= {"dst": contents.ids.gather(rows.dst), "weight": pl.Series(rows.weights)}
        if isinstance(rows, Versions):
            columns["first"] = pl.Series(numbers[rows.first])
            columns["last"] = pl.Series(numbers[rows.stop - 1])
        elif isinstance(rows, Events):
            columns["time"] = clock.shown(rows.time)
            columns["end"] = clock.shown(np.where(rows.has_end, rows.end, NEVER))
            columns["sequence"] = pl.Series(rows.sequence)
            columns["shape"] = pl.Series(rows.shape)
        types = contents.edge_attributes if kind == "edge" else contents.vertex_attributes
        columns |= {f"{kind}.{n}": rows.attribute(n).cast(dtype) for n, dtype in types.items()}
        return pl.DataFrame(columns)

    tables: list[tuple[Keyed, str]] = [
        (contents.edges, "edge"),
        (contents.vertices, "vertex"),
        (contents.events, "edge"),
        (contents.vertex_events, "vertex"),
    ]
    header = pl.DataFrame({_HEADER: [msgspec.json.encode(contents.header).decode()]})
    first = pl.concat([*(frame(rows[:0], kind) for rows, kind in tables), header], how="diagonal")
    yield first
    for rows, kind in tables:
        for start in range(0, len(rows), size):
            batch = frame(rows[start : start + size], kind)
            yield pl.concat([first.clear(), batch], how="diagonal")


def write(out: IO[bytes], tables: Iterable[pl.DataFrame]) -> None:
    """From what `batches` gives."""
    table = pl.concat(tables)
    header, rows = table[_HEADER][0], table.drop(_HEADER)[1:]
    rows.write_parquet(out, metadata={_HEADER: header, _CHECKSUM: checksum(header, rows)})


def checksum(header: str, rows: pl.DataFrame) -> str:
    """Of the values themselves, since Polars' own hash changes between releases."""
    digest = xxhash.xxh3_128(header.encode())
    for column in rows:
        values = column.drop_nulls().to_physical()
        digest.update(column.name.encode())
        digest.update(np.packbits(column.is_null().to_numpy()).data)
        if values.dtype == pl.String:
            digest.update(values.str.join("").cast(pl.Binary)[0])
            values = values.str.len_bytes()
        digest.update(np.ascontiguousarray(values.to_numpy()).data)
    return digest.hexdigest()


def read(name: str, path: Path) -> Contents | None:
    """None for any other file."""
    try:
        with path.open("rb") as file:
            metadata = pl.read_parquet_metadata(file)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        return None
    if _HEADER not in metadata and _CHECKSUM not in metadata:
        return None
    try:
        header = msgspec.json.decode(metadata.get(_HEADER, ""), type=Header)
        rows = pl.read_parquet(path, glob=False)
        for column in rows:
            type_name(column.name, column.dtype)
        is_old = header.log == LogOptions() and set(_OF_EVENTS).isdisjoint(rows.columns)
        if is_old and _CHECKSUM not in metadata:
            rows = rows.with_columns(pl.lit(None, pl.Int64).alias(own) for own in _OF_EVENTS)
        elif metadata.get(_CHECKSUM) != checksum(metadata[_HEADER], rows):
            raise InputError("it is not as it was written")
        return _contents(header, rows)
    except (
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
        msgspec.MsgspecError,
        OSError,
        InputError,
    ) as error:
        raise damaged(name, str(error)) from None


def damaged(name: str, reason: str) -> InputError:
    return InputError(f"{name} is a damaged export: {reason.rstrip('.')}. Export the graph again.")


def _clock(header: Header) -> Clock:
    return Clock(header.log.times or "ticks")


def _contents(header: Header, rows: pl.DataFrame) -> Contents:
    ends = pl.concat([rows["src"], rows["dst"].cast(rows["src"].dtype).drop_nulls()])
    is_id = ends.dtype.is_integer() or (ends.dtype == pl.String and (ends != "").all())
    if ends.has_nulls() or not is_id:
        raise InputError("a row has no vertex id")
    ids = IdRange(narrowest(ends.unique().alias("vertex")))

    def types(kind: str) -> dict[str, pl.DataType]:
        return {
            column.removeprefix(f"{kind}."): TYPES[type_name(column, dtype)]
            for column, dtype in rows.schema.items()
            if column.startswith(f"{kind}.")
        }

    def share(kind: str, of_events: bool) -> Any:
        table = rows.filter(
            pl.col("dst").is_null() == (kind == "vertex"),
            pl.col("shape").is_not_null() == of_events,
        )
        src = ids.find(narrowest(table["src"])).astype(np.int32) if len(table) else _NO_CODES
        keyed = Versions.of(src)
        if kind == "edge" and len(table):
            dst = ids.find(narrowest(table["dst"])).astype(np.int32)
            if not header.directed:
                src, dst = np.minimum(src, dst), np.maximum(src, dst)
            weight = table["weight"].cast(pl.Float64).to_numpy(writable=True)
            keyed = replace(keyed, src=src, dst=dst, weight=weight)
        attributes = {n: table[f"{kind}.{n}"].cast(t).alias(n) for n, t in types(kind).items()}
        return (_events if of_events else _versions)(
            header, replace(keyed, attributes=attributes), table
        )

    return Contents(
        header,
        ids.ids,
        types("edge"),
        types("vertex"),
        edges=share("edge", False),
        vertices=share("vertex", False),
        events=share("edge", True),
        vertex_events=share("vertex", True),
    )


def _versions(header: Header, rows: Versions, table: pl.DataFrame) -> Versions:
    numbers = np.array(header.numbers)
    first, last = (table[end].cast(pl.Int32).fill_null(0).to_numpy() for end in ("first", "last"))
    if not (np.isin(first, numbers) & np.isin(last, numbers) & (first <= last)).all():
        raise InputError("its rows and snapshots disagree")
    first = numbers.searchsorted(first).astype(np.int32)
    stop = numbers.searchsorted(last, "right").astype(np.int32)
    rows = replace(rows, first=first, stop=stop)
    if not (first < stop).all():
        raise InputError("its snapshots are out of order")
    versions = united(rows)
    if (versions.stop - versions.first).sum() != (stop - first).sum():
        raise InputError("it has an edge or a vertex twice in one snapshot")
    return versions


def _events(header: Header, rows: Versions, table: pl.DataFrame) -> Events:
    def times(column: str, absent: int) -> Longs:
        given = table[column].to_physical()
        values = np.full(len(given), absent)
        values[given.is_not_null().to_numpy()] = _clock(header).times(given.drop_nulls().to_numpy())
        return values

    sequence = table["sequence"].cast(pl.Int64).fill_null(NEVER).to_numpy()
    events = Events.about(
        rows, times("time", ALWAYS), sequence, table["shape"].cast(pl.Int8).to_numpy()
    )
    return replace(events, end=np.where(events.has_end, times("end", NEVER), 0))
