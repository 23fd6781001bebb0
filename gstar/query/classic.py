"""What a classic program leaves behind, as a listing."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from gstar.engine.chunk import Chunk
from gstar.engine.classic import running
from gstar.engine.classic.program import ClassicProgram
from gstar.engine.classic.shared import merged, runs
from gstar.engine.classic.topology import Topology
from gstar.errors import ProgramError
from gstar.model.frames import column_of, columns_of, edge_frame, vertex_frame
from gstar.model.ids import IdRange, Ids, id_series, joined
from gstar.model.source import Selection, Source
from gstar.model.versions import Versions
from gstar.operations.outcomes import Stats
from gstar.operations.requests import Step
from gstar.query.listings import Listing
from gstar.query.views.derived import Derived


class _WithNewIds(Derived):
    def __init__(self, base: Source, named: Iterable[Any]) -> None:
        super().__init__(base)
        ids = id_series(named)
        every = joined([base.ids().by_code, ids.filter(base.ids().find(ids) < 0)])
        self._ids = Ids([IdRange(every)] if len(every) else [])

    def ids(self) -> Ids:
        return self._ids


def listing(selection: Selection, question: Step, stats: Stats) -> Listing:
    program, show = question.arguments.get("program"), question.arguments.get("show")
    if not isinstance(program, ClassicProgram):
        raise ProgramError(
            f"run needs an instance of a Program or ClassicProgram, not {program!r:.80}."
        )
    stats.snapshots = len(selection.numbers)
    graph = running.run(program, Chunk(selection.source, selection.numbers), stats)
    source = _WithNewIds(selection.source, graph.states)
    if show == "edges":
        rows, keys, frame = (
            _edges(graph, source),
            ("src", "dst"),
            lambda rows: edge_frame(source, rows),
        )
    else:
        rows, objects = _values(
            graph, source, ClassicProgram() if show else program, everyone=bool(show)
        )

        def frame(rows: Versions) -> pl.DataFrame:
            table = vertex_frame(source.ids(), rows)
            return table.with_columns(objects[name].gather(table[name]) for name in objects)

        keys = ("vertex",)  # type: ignore[assignment]
    return Listing(
        replace(selection, source=source),
        keys,
        lambda numbers: rows.over(selection.numbers.searchsorted(numbers)),
        frame,
    )


def _versions(source: Source, rows: list[tuple[Any, ...]]) -> Versions:
    """From (src, dst, first, stop, ...)."""
    src, dst = (source.ids().encode([row[at] for row in rows]) for at in (0, 1))
    return Versions(src, dst, *(np.array([row[at] for row in rows], np.int32) for at in (2, 3)))  # type: ignore[arg-type]


def _values(
    graph: Topology, source: Source, program: ClassicProgram, everyone: bool
) -> tuple[Versions, dict[str, pl.Series]]:
    """Polars cannot compare objects, so such a column is set aside and the rows hold places in
    it.
    """
    rows = [
        (id, id, *life, shown)
        for id, states in graph.states.items()
        for members, shown in merged(
            [(m, everyone or program.result(value)) for m, (value, _) in states]
        )
        for life in runs(members)
        if shown is not None
    ]
    values: list[Any] = [row[4] for row in rows]
    if (
        values
        and type(program).result is not ClassicProgram.result
        and all(isinstance(v, dict) for v in values)
    ):
        columns = columns_of(
            values, ("snapshot", "vertex", "start", "end", "first", "last", "rank")
        )
    else:
        columns = [column_of(program.column, values)]
    objects = {column.name: column for column in columns if column.dtype == pl.Object}
    attributes = {c.name: pl.Series(np.arange(len(c))) if c.name in objects else c for c in columns}
    return replace(
        _versions(source, rows), dst=np.zeros(len(rows), np.int32), attributes=attributes
    ), objects


def _edges(graph: Topology, source: Source) -> Versions:
    rows = [
        (src, dst, *life, value)
        for src, options in graph.edges.items()
        for members, edges in options
        for dst, value in edges.items()
        for life in runs(members & graph.present(src) & graph.present(dst))
    ]
    for src, dst, _, _, value in rows:
        if not isinstance(value, int | float):
            raise ProgramError(
                f"The edge ({src!r}, {dst!r}) has the value {value!r:.60}, but a weight is a "
                "number."
            )
    edges = replace(_versions(source, rows), weight=np.array([row[4] for row in rows], float))
    return edges if source.directed else edges[edges.src <= edges.dst]


def portable(table: pl.DataFrame) -> dict[str, Any]:
    """The columns in a form that can be pickled, which Polars' columns of objects cannot."""
    return {c.name: c.to_list() if c.dtype == pl.Object else c for c in table}


def joined_up(tables: list[dict[str, Any]]) -> pl.DataFrame:
    """Tables from `portable` as one. Their types may differ, as each follows its own values."""
    tables = [table for table in tables if len(next(iter(table.values())))] or tables[:1]
    columns = []
    for name in dict.fromkeys(name for table in tables for name in table):
        pieces = [
            table.get(name, pl.Series(name, [None] * len(next(iter(table.values())))))
            for table in tables
        ]
        if all(isinstance(piece, pl.Series) for piece in pieces):
            columns.append(
                pl.concat(
                    [piece.to_frame() for piece in pieces], how="vertical_relaxed"
                ).to_series()
            )
        else:
            columns.append(column_of(name, [value for piece in pieces for value in piece]))
    return pl.DataFrame(columns)
