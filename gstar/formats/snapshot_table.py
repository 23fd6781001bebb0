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
    own = {name.lower(): name for name in parsed.names}
    if not own.keys() >= {"snapshot", "src", "dst"} or parsed.roles:
        return [parsed]
    if parsed.format in ("csv", "tsv", "excel"):
        parsed = _unguarded(parsed)
    if options.every is not None or options.columns or options.time:
        return [parsed]
    if not (frames := [frame for frame in parsed.frames if frame.height]):
        return [replace(parsed, frames=())]
    table = pl.concat(frames, how="vertical_relaxed")
    numbers = table[own["snapshot"]].cast(pl.String).cast(pl.Float64, strict=False)
    if numbers.has_nulls() or not ((numbers == numbers.floor()) & (numbers.abs() < 2**53)).all():
        return [replace(parsed, frames=frames)]

    table = table.with_columns(numbers.cast(pl.Int64))
    groups = table.partition_by(numbers.name, as_dict=True)
    tables = {number: [rows] for (number,), rows in groups.items()}
    order = sorted(tables)
    span = range(min(order[0], 1) if from_one else order[0], order[-1] + 1)
    is_dense = len(order) > 1 and span.stop - span.start <= len(order) + max(len(order), _FEW_EMPTY)
    note = "Each number in column snapshot is one snapshot"
    if is_dense and len(span) > len(order):
        note += ", and each missing number an empty one"
    notes = [*parsed.notes, f"{note}. Direction, periods and lone vertices are not read from it."]
    periods = [own[side] for side in ("start", "end") if side in own]
    if periods and table.n_unique([numbers.name, *periods]) > len(order):
        periods = []  # they differ within a snapshot, so they belong to the edges
    names = [name for name in parsed.names if name not in (numbers.name, *periods)]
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
