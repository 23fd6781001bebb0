"""A whole graph in one Parquet file.

Each row is a version: `src`, `dst` (null for a vertex), `first` and `last` snapshot, `weight`, and
attributes as `edge.NAME` and `vertex.NAME`. The file's metadata lists the snapshots, as JSON. Their
numbers may have gaps, about which `first` and `last` say nothing.
"""

from pathlib import Path
from typing import IO, Any

import msgspec
import polars as pl

from gstar.errors import InputError

_KEY = "gstar"


class Listed(msgspec.Struct):
    snapshot: int
    name: str | None
    parent: int | None
    start: int | float | None
    end: int | float | None
    partial: bool
    scenario: bool


class Header(msgspec.Struct):
    directed: bool
    cumulative: bool
    zone: str | None
    snapshots: list[Listed]


def write(
    out: IO[bytes],
    edges: pl.DataFrame,
    vertices: pl.DataFrame,
    snapshots: pl.DataFrame,
    **facts: Any,
) -> None:
    """From the results of `changes()` and `snapshots(details=True)`."""
    zone = getattr(snapshots["end"].dtype, "time_zone", None)
    listed = snapshots.with_columns(pl.col("start", "end").to_physical()).select(
        Listed.__struct_fields__
    )
    header = Header(zone=zone, snapshots=[Listed(*row) for row in listed.iter_rows()], **facts)
    own = ("src", "dst", "first", "last", "weight", "vertex")
    edges = edges.rename(lambda name: name if name in own else f"edge.{name}")
    vertices = vertices.rename(
        lambda name: name if name in own[:4] else "src" if name == "vertex" else f"vertex.{name}"
    )
    rows = pl.concat([edges, vertices], how="diagonal")
    rows.write_parquet(out, metadata={_KEY: msgspec.json.encode(header).decode()})


def read(name: str, path: Path) -> tuple[Header, pl.DataFrame, pl.DataFrame] | None:
    """The header, edges and vertices; None for any other file."""
    try:
        with path.open("rb") as file:
            stored = pl.read_parquet_metadata(file).get(_KEY)
    except (pl.exceptions.PolarsError, OSError):
        return None
    if stored is None:
        return None
    try:
        header = msgspec.json.decode(stored, type=Header)
        rows = pl.read_parquet(path, glob=False)

        def side(kind: str, *own: str) -> pl.DataFrame:
            attributes = [
                pl.col(column).alias(column.removeprefix(f"{kind}."))
                for column in rows.columns
                if column.startswith(f"{kind}.")
            ]
            wanted = rows.filter(pl.col("dst").is_null() == (kind == "vertex"))
            return wanted.select(*own, pl.col("first", "last").cast(pl.Int32), *attributes)

        return header, side("edge", "src", "dst", "weight"), side("vertex", "src")
    except (pl.exceptions.PolarsError, msgspec.MsgspecError) as error:
        raise InputError(f"{name} is a damaged export: {error}. Export the graph again.") from None
