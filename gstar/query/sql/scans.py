"""One scan of a plan: the cheapest request that gives DuckDB the rows it needs."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property

import msgspec
import numpy as np
import polars as pl

from gstar.engine.chunk import chunks
from gstar.model.arrays import Flags
from gstar.model.frames import edge_frame, vertex_frame
from gstar.model.source import Selection
from gstar.operations import named_options
from gstar.operations.algorithms import ALGORITHMS
from gstar.operations.outcomes import Stats
from gstar.operations.reductions import REDUCTIONS
from gstar.operations.registry import REQUIRED, Entry
from gstar.operations.requests import Request, Step
from gstar.operations.tables import LISTINGS, MEASURES, TABLES
from gstar.operations.temporal import TEMPORAL
from gstar.query import execute
from gstar.query.listings import Listing
from gstar.query.sql import degrees
from gstar.query.sql.replies import SqlError
from gstar.query.sql.session import Session
from gstar.storage.transactions import Reading
from gstar_query import Function, Scan

Answer = Callable[[Reading, Request, Stats], Iterator[pl.DataFrame]]

_MAX_LISTED_VERTICES = 100_000
_WHOLE = {*TABLES, *TEMPORAL}
"""What is computed whole, with nothing pushed into it but the choice of a measure's snapshots."""
_INTEGERS = {"TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT"}
_FLOATS = {"FLOAT", "DOUBLE"}


def _function(entry: Entry) -> Function:
    positional = [a.name for a in entry.arguments if a.default is REQUIRED or entry.name in TABLES]
    is_events = entry.name == "events"
    versioned = not (entry.name in _WHOLE or entry.follows_time or is_events)
    return Function(
        positional=tuple(positional),
        named=tuple(option.name for option in named_options.options_of(entry)),
        values=() if entry.gives_groups or entry.name in TEMPORAL else entry.columns,
        by_snapshot=versioned or entry.row_per_snapshot,
        versioned=versioned,
        compares=is_events,
        stoppers=(*REDUCTIONS, "within"),  # with `within`, matches belong to no snapshot
    )


FUNCTIONS = {name: _function(entry) for name, entry in named_options.QUESTIONS.items()}


class Reader:
    def __init__(self, scan: Scan, reading: Reading, answer: Answer) -> None:
        self.scan = scan
        self._reading = reading
        self._answer = answer
        self.request = named_options.request_of(scan.graph, scan.function, scan.arguments)
        self.selection: Selection = execute.selection_of(reading, self.request)
        self.stats = Stats()
        self.rows = 0
        self._wanted: Flags | None = None
        self._plain = self.request.reduction.name == "rows" and scan.function not in _WHOLE

    @property
    def outline(self) -> pl.DataFrame:
        return self.selection.dated(self.selection.table[["snapshot"]])

    @property
    def periods(self) -> pl.DataFrame:
        """A table with a start and an end, which decide the query's time zone."""
        return self.selection.table

    @cached_property
    def schema(self) -> pl.DataFrame:
        """The columns, from asking about no snapshot."""
        if self.scan.function in _WHOLE - MEASURES:
            return self._table.clear()
        if self.scan.function == "vertices" and self._plain:
            return next(
                self._vertices(
                    replace(self.selection, table=self.selection.table.clear()), None
                ).rows()
            )
        nothing = msgspec.structs.replace(self.request, only=[])
        return next(self._answer(self._reading, nothing, Stats()))

    @cached_property
    def _table(self) -> pl.DataFrame:
        return pl.concat(self._ask(self.request.reduction))

    @property
    def has_plain_names(self) -> bool:
        """DuckDB renames columns that differ only in case, and partials use names like _first."""
        names = {name.lower() for name in self.schema.columns}
        return len(names) == self.schema.width and not any(n.startswith("_") for n in names)

    def narrow(self, session: Session) -> None:
        """Apply the pushed filters. DuckDB judges them, so they mean just what they do in the
        query.
        """
        scan = self.scan
        known = self.schema.columns
        if scan.snapshot_filter and scan.function not in _WHOLE - MEASURES:
            session.register("_outline", self.outline)
            numbers = session.table(f"SELECT snapshot FROM _outline WHERE {scan.snapshot_filter}")[
                "snapshot"
            ]
            self.request = msgspec.structs.replace(self.request, only=numbers.to_list())
            self.selection = execute.selection_of(self._reading, self.request)
        if scan.vertex_filter and "vertex" in known and self._plain:
            ids = self.selection.source.ids().by_code
            session.register("_ids", ids.to_frame().with_row_index("_code"))
            codes = session.table(f"SELECT _code FROM _ids WHERE {scan.vertex_filter}")["_code"]
            self._wanted = np.zeros(len(ids), np.bool_)
            self._wanted[codes.to_numpy()] = True

    def _ask(self, reduction: Step) -> Iterator[pl.DataFrame]:
        request = msgspec.structs.replace(self.request, reduction=reduction)
        return self._counted(self._answer(self._reading, request, self.stats))

    def _counted(self, tables: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        started = time.perf_counter()
        for table in tables:
            self.rows += table.height
            self.stats.seconds += time.perf_counter() - started
            yield table
            started = time.perf_counter()

    def explain(self) -> None:
        """Fill `stats` with how it would run."""
        next(
            self._answer(
                self._reading, msgspec.structs.replace(self.request, explain=True), self.stats
            )
        )

    @property
    def reduction(self) -> Step:
        """What the engine is asked for, where rows are wanted."""
        if top := self.scan.top:
            return Step("top", top._asdict())
        if (
            self._wanted is not None
            and 0 < self._wanted.sum() <= _MAX_LISTED_VERTICES
            and self.scan.function in ALGORITHMS
        ):
            return Step(
                "trajectory",
                {"vertex": self.selection.source.ids().by_code.filter(self._wanted).to_list()},
            )
        return self.request.reduction

    def tables(self) -> Iterator[pl.DataFrame]:
        """Without the columns that the query cannot read."""
        used = self.scan.columns if self.has_plain_names else None
        if self.scan.function in _WHOLE:
            tables = iter([self._table])
        elif self.scan.function == "vertices" and self._plain:
            tables = self._counted(self._vertices(self.selection, used).rows())
        else:
            tables = self._ask(self.reduction)
        names = self.schema.columns
        if used is not None:
            names = [name for name in names if name == names[0] or name.lower() in used]
        return (table[names] for table in tables)

    def _vertices(self, selection: Selection, columns: set[str] | None) -> Listing:
        source = selection.source
        ids = selection.source.ids()
        names = [
            n
            for n in (*degrees.COLUMNS, *source.vertex_attributes)
            if columns is None or n.lower() in columns
        ]
        wanted = np.ones(len(ids), np.bool_) if self._wanted is None else self._wanted
        return Listing(
            selection,
            ("vertex",),
            lambda numbers: degrees.with_degrees(source, numbers, names, wanted),
            lambda rows: vertex_frame(ids, rows),
        )

    @property
    def summarises(self) -> str | None:
        """The column whose summary is all that the partials need, if there is one."""
        partial = self.scan.partial
        values = FUNCTIONS[self.scan.function].values
        if (
            not partial
            or partial.condition
            or self._keys()
            or self.scan.function in LISTINGS
            or not values
        ):
            return None
        measured = [value.strip('"').lower() for value in partial.measures][1:] or [values[0]]
        simple = len(measured) == 1 and measured[0] in values and not partial.measures["1"]
        return measured[0] if simple else None

    def _keys(self) -> list[str]:
        assert self.scan.partial
        keys = {key.lower() for key in self.scan.partial.keys}
        return [name for name in self.schema.columns if name.lower() in keys]

    @property
    def shares(self) -> bool:
        """Whether partials come from versions, and not from every row."""
        return named_options.question(self.scan.function).steady and self.reduction.name == "rows"

    def supply_partials(self, session: Session, only_explain: bool) -> None:
        """They stay in DuckDB, which keeps their 128-bit sums."""
        partial = self.scan.partial
        assert partial
        partial.keys = self._keys()
        if not self.has_plain_names:
            raise SqlError("The columns' names would clash.", None)
        if (column := self.summarises) and not only_explain:
            summary = next(self._ask(Step("summary", {"column": column}))).filter(
                pl.col("count") > 0
            )
            measures = {name: pl.col(name[1:-1]) for name in partial.names()}
            session.register(self.scan.table, summary.select(*self.outline.columns, **measures))
            return
        exact = self._sums_are_exact(session)
        no_versions = self.selection.numbers, self._no_versions
        for numbers, versions in [no_versions] if only_explain else self._versions(partial.columns):
            outline = self.selection.dated(pl.DataFrame({"snapshot": numbers}))
            session.register("_versions", versions)
            session.register("_outline", outline.with_row_index("_position"))
            inner = partial.sql("_versions", exact)
            session.keep(
                self.scan.table,
                f"SELECT * EXCLUDE _position FROM _outline JOIN ({inner}) USING (_position)",
            )

    @property
    def _no_versions(self) -> pl.DataFrame:
        return self.schema.with_columns(_first=0, _stop=0)

    def _sums_are_exact(self, session: Session) -> bool:
        """Refuses sums that would not merge into just what DuckDB's own sum and avg give."""
        partial = self.scan.partial
        assert partial
        summed = [at for at, needs in enumerate(partial.measures.values()) if "sum" in needs]
        by_name = {c.name.lower(): c.dtype for c in self.schema if c.name.isidentifier()}
        values = list(partial.measures)
        known = {by_name.get(values[at].lower()) for at in summed}
        if known <= {pl.Int64(), pl.Float64()}:  # columns as they are, so DuckDB need not be asked
            return known <= {pl.Int64()}
        session.register("_versions", self._no_versions)
        types = dict(zip(*session.columns(partial.inputs_sql("_versions")), strict=True))
        kinds = {types[f"_value{at}"] for at in summed}
        if not kinds <= _INTEGERS | _FLOATS:
            raise SqlError("Only sums of integers and floats merge.", None)
        return kinds <= _INTEGERS

    def _versions(self, columns: set[str]) -> Iterator[tuple[np.ndarray, pl.DataFrame]]:
        """Pieces of the selection, each with its rows and their positions in it."""
        source = self.selection.source
        numbers = self.selection.numbers
        name = self.scan.function
        counts_edges = name == "degrees" and self.request.question.arguments["weight"] is None
        if name not in ("edges", "vertices") and not counts_edges:
            for table in self._ask(Step("changes") if self.shares else self.reduction):
                first, last = ("first", "last") if self.shares else ("snapshot", "snapshot")
                lives = {
                    "_first": numbers.searchsorted(table[first]),
                    "_stop": numbers.searchsorted(table[last]) + 1,
                }
                yield numbers, table.with_columns(**lives)
            return
        self.stats.counts["segments"] = execute.segments_met(self._reading, self.selection)
        self.stats.strategy = "versions"
        for piece in chunks(source, numbers) if len(numbers) else [numbers]:
            started = time.perf_counter()
            if name == "edges":
                rows = source.edges(
                    piece, [n for n in ("weight", *source.edge_attributes) if n.lower() in columns]
                )
                table = edge_frame(source, rows, columns)
            else:
                rows = self._vertices(self.selection, columns).read(piece)
                table = (
                    vertex_frame(source.ids(), rows)
                    if "vertex" in columns
                    else pl.DataFrame(rows.attributes)
                )
            self.rows += len(rows)
            self.stats.seconds += time.perf_counter() - started
            yield (
                piece,
                pl.DataFrame(
                    [*table, pl.Series("_first", rows.first), pl.Series("_stop", rows.stop)]
                ),
            )
