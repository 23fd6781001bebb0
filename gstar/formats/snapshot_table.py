"""A table of edges by snapshot, as `export` and `edges()` write it: snapshot, src, dst, weight."""

from dataclasses import replace

import polars as pl

from gstar.formats import output
from gstar.formats.parsed import Parsed
from gstar.operations.loading import LoadOptions

_FEW_EMPTY = 100
_NO_TIMES = dict.fromkeys(("time", "end", "action"))


def split(parsed: Parsed, options: LoadOptions, from_one: bool) -> list[Parsed]:
    """A table for each snapshot; any other table stays whole.

    A number that is left out was a snapshot without edges. `from_one` says that those before the
    first count too. Where most are left out, the rows were a selection, and none is filled in.
    """
    own = [name for name in parsed.names if name not in ("start", "end")]
    if own[:3] != ["snapshot", "src", "dst"] or parsed.roles:
        return [parsed]
    if parsed.format in ("csv", "tsv", "excel"):
        parsed = _unguarded(parsed)
    if options.every is not None or options.columns or options.time:
        return [parsed]
    if not (frames := [frame for frame in parsed.frames if frame.height]):
        return [replace(parsed, frames=())]
    table = pl.concat(frames, how="vertical_relaxed")
    numbers = table["snapshot"].cast(pl.String).cast(pl.Int64, strict=False)
    if numbers.has_nulls():
        return [replace(parsed, frames=frames)]

    groups = table.with_columns(numbers).partition_by("snapshot", as_dict=True)
    tables = {number: [rows] for (number,), rows in groups.items()}
    order = sorted(tables)
    span = range(min(order[0], 1) if from_one else order[0], order[-1] + 1)
    is_dense = len(order) > 1 and span.stop - span.start <= len(order) + max(len(order), _FEW_EMPTY)
    note = "Each number in column snapshot is one snapshot"
    if is_dense and len(span) > len(order):
        note += ", and each missing number an empty one"
    notes = [*parsed.notes, f"{note}. The table shows no direction, and no vertex without an edge."]
    names = [name for name in parsed.names if name not in ("snapshot", "start", "end")]
    return [
        replace(parsed, names=names, frames=tables.get(number, ()), roles=_NO_TIMES, notes=notes)
        for number in (span if is_dense else order)
    ]


def _unguarded(parsed: Parsed) -> Parsed:
    names = output.unguarded(pl.Series(parsed.names)).to_list()
    renames = dict(zip(parsed.names, names, strict=True))
    frames = (
        frame.with_columns(output.unguarded(c) for c in frame if c.dtype == pl.String).rename(
            renames
        )
        for frame in parsed.frames
    )
    return replace(parsed, names=names, frames=frames)
