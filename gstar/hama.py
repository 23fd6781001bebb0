"""Apache Hama's SSSP example, with its arguments and file formats."""

import tempfile
from os import PathLike
from pathlib import Path

import polars as pl

from gstar.api.opening import open as open_store
from gstar.errors import InputError
from gstar.formats.output import replacing

UNREACHABLE = 2**31 - 1


def sssp(
    start: str, input: str | PathLike[str], output: str | PathLike[str], tasks: int | None = None
) -> pl.DataFrame:
    """Writes `id<TAB>distance` lines to output/part-00000, and returns them."""
    if Path(input).is_dir():
        raise InputError(f"{input} is a folder. Name one file of adjacency lists.")
    with (
        tempfile.TemporaryDirectory() as folder,
        open_store(Path(folder, "store"), threads=tasks) as store,
    ):
        graph = store.load("input", input, format="hama", combine="min")
        distances = (
            graph.vertices()
            .rows()
            .join(graph.sssp(start).rows(), "vertex", "left", maintain_order="left")
        )
    whole = (distances["distance"] % 1 == 0).all()
    table = distances.select(
        "vertex", pl.col("distance").fill_null(UNREACHABLE).cast(pl.Int64 if whole else pl.Float64)
    )
    with replacing(Path(output, "part-00000")) as draft:
        draft.parent.mkdir(parents=True, exist_ok=True)
        table.write_csv(draft, separator="\t", include_header=False, quote_style="never")
    return table
