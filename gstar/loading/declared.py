"""Vertices that a load declares: in a vertex table, or in a format that lists them."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from gstar.errors import InputError
from gstar.formats import headers
from gstar.formats.parsed import LINE, Parsed
from gstar.loading import mapping
from gstar.loading.intake import Intake
from gstar.loading.numbers import Numbers, typed
from gstar.loading.timeline import Timeline
from gstar.model.updates import id_column
from gstar.model.versions import OPEN, Versions
from gstar.storage import codec
from gstar.storage.commits import attributes_of
from gstar.storage.graph import Draft


def vertex_table(name: str, parsed: Parsed, intake: Intake, known: dict[str, str]) -> pl.DataFrame:
    """`vertex` and typed attributes. `known` gives the types that the graph has."""
    names, frames, given = parsed.names, list(parsed.frames), intake.options.vertex_id
    if not frames:
        return pl.DataFrame(schema={"vertex": pl.Int64})
    table = pl.concat(frames, how="vertical_relaxed")
    usual = (
        column for key in headers.VERTEX_IDS for column in names if headers.plain(column) == key
    )
    key = mapping.find(name, names, given, "vertex_id") if given else next(usual, names[0])
    ids = id_column(table[key], f"Column {key} of {name}")
    if ids.has_nulls():
        line = table[LINE][ids.is_null().arg_max() or 0]
        raise InputError(
            f"{name}, {parsed.unit} {line}, column {key}: it is empty, but must be an id."
        )
    intake.notes.append(f"Declared {table.height:,} vertices from {name}, by column {key}.")
    others = {mapping.attribute_name(n): table[n] for n in names if n != key and parsed.named}
    columns = {
        n: typed(
            cells, Numbers(intake.options.decimal, parsed.separator), known.get(n), intake.zone
        )
        for n, cells in others.items()
    }
    return pl.DataFrame({"vertex": ids} | columns)


def versions(
    draft: Draft, intake: Intake, timeline: Timeline, table: pl.DataFrame | None
) -> Versions:
    """All declared vertices, by position. Those that last are kept for the next load of a timed
    graph.
    """
    pieces = []
    if note := draft.note("declared"):
        pieces.append(_coded(draft, codec.unpack_table(note)))
    for at, file in enumerate(intake.files):
        if file.vertices is not None and file.vertices.height:
            lives = _lives(file.vertices, intake, timeline, at, file.name)
            kept = file.vertices.drop("start", "end", strict=False)
            kept = kept.rename({n: mapping.attribute_name(n) for n in kept.columns[1:]})
            known, ids = draft.manifest.vertices.schema, id_column(kept["vertex"], file.name)
            if ids.has_nulls() or (ids.cast(pl.String) == "").any():
                raise InputError(f"{file.name} has a vertex without an id. Give each one.")
            columns = (typed(c, Numbers(".", None), known.get(c.name), intake.zone) for c in kept)
            rows = _coded(draft, pl.DataFrame(list(columns)).with_columns(ids))
            pieces.append(
                replace(rows, first=rows.first + lives[0], stop=np.minimum(rows.stop, lives[1]))
            )
    rows = Versions.concat([*pieces, *([] if table is None else [_coded(draft, table)])])
    if timeline.periods is not None and len(rows):
        lasting = rows[rows.stop == OPEN]
        frame = pl.DataFrame({"vertex": draft.ids().decode(lasting.src)} | lasting.attributes)
        frame = frame.unique("vertex", keep="last", maintain_order=True)
        draft.writing.set_note(draft.manifest.notes, "declared", codec.pack_table(frame))
    return rows


def _coded(draft: Draft, table: pl.DataFrame) -> Versions:
    rows = Versions.of(draft.intern(table["vertex"]))
    return replace(rows, attributes=attributes_of(table, draft.vertex_table, "vertex"))


def _lives(
    table: pl.DataFrame, intake: Intake, timeline: Timeline, file: int, place: str
) -> tuple[Any, Any]:
    if (periods := timeline.periods) is None:
        return file, file + 1 if file + 1 < len(intake.files) else OPEN
    first, stop = np.int32(0), np.int32(OPEN)
    times = {
        n: intake.times(table[n], Numbers(".", None), place)
        for n in ("start", "end")
        if n in table.columns
    }
    if "start" in times:
        first = np.where(times["start"].is_null(), 0, periods.enter(timeline.times(times["start"])))  # type: ignore[assignment]
    if "end" in times:
        stop = periods.enter(timeline.times(times["end"])) + 1  # type: ignore[assignment]
    stop = np.where(stop < len(periods), stop, np.where(first < len(periods), OPEN, 0))  # type: ignore[assignment]
    return np.asarray(first, np.int32), np.asarray(stop, np.int32)
