"""A DuckDB that can reach nothing but the tables that it is handed."""

import atexit
import functools
import json
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from typing import Any

import duckdb
import polars as pl
import pyarrow as pa

from gstar.errors import GStarError
from gstar.formats.wire import to_arrow

MEMORY_LIMIT, SPILL_LIMIT = "2GiB", "32GiB"
BATCH_ROWS = 1 << 17


@functools.lru_cache(16)
def _instance(zone: str, threads: int) -> duckdb.DuckDBPyConnection:
    spill = tempfile.mkdtemp(prefix="gstar-sql-")
    atexit.register(shutil.rmtree, spill, True)
    off = (
        "autoinstall_known_extensions",
        "autoload_known_extensions",
        "python_enable_replacements",
    )
    limits = {
        "memory_limit": MEMORY_LIMIT,
        "temp_directory": spill,
        "max_temp_directory_size": SPILL_LIMIT,
    }
    connection = duckdb.connect(config={**dict.fromkeys(off, False), **limits, "threads": threads})
    connection.execute("SET GLOBAL TimeZone = ?", [zone])
    connection.execute("SET enable_external_access = false")
    connection.execute("SET allowed_configs = ['errors_as_json', 'enable_progress_bar']")
    connection.execute("SET lock_configuration = true")
    return connection


class Session:
    """One query's connection. Its tables are its own."""

    def __init__(self, zone: str, threads: int, params: dict[str, Any]) -> None:
        self._connection, self._params = _instance(zone, threads).cursor(), params
        self._connection.execute("SET errors_as_json = true; SET enable_progress_bar = false")
        self.failure: GStarError | None = None
        """What a scan raised while DuckDB was reading it."""

    def close(self) -> None:
        self._connection.close()

    def interrupt(self) -> None:
        self._connection.interrupt()

    def register(self, name: str, *tables: Any) -> None:
        """One Polars table, or several Arrow ones."""
        first = tables[0]
        self._connection.register(
            name, to_arrow(first) if isinstance(first, pl.DataFrame) else pa.concat_tables(tables)
        )

    def stream(
        self,
        name: str,
        schema: pl.DataFrame,
        tables: Callable[[], Iterator[pl.DataFrame]],
        once: bool,
    ) -> None:
        """With `once`, the rows are kept, on disk if need be, for a query that reads them twice."""
        self._connection.register(
            f"_{name}" if once else name, _Stream(self, to_arrow(schema).schema, tables)
        )
        if once:
            self._connection.unregister(name)
            self._connection.execute(f'CREATE TEMP TABLE "{name}" AS FROM "_{name}"')

    def _relation(self, sql: str) -> duckdb.DuckDBPyRelation:
        statements = self._connection.extract_statements(sql)
        if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
            raise duckdb.InvalidInputException("Queries are read-only: write one SELECT")
        bound = {name: self._params[name] for name in statements[0].named_parameters}
        try:
            return self._connection.sql(sql, params=bound or None)
        except (duckdb.BinderException, duckdb.CatalogException):
            self._connection.execute(sql, bound)  # fails in the same way, but tells where
            raise

    def tables(self, sql: str) -> Iterator[pl.DataFrame]:
        reader = self._relation(sql).to_arrow_reader(BATCH_ROWS)
        names, empty = unique(reader.schema.names), True
        for batch in reader:
            empty = False
            yield _polars(pa.table(batch).rename_columns(names))
        if empty:
            yield _polars(reader.schema.empty_table().rename_columns(names))

    def arrow(self, sql: str) -> Any:
        return self._relation(sql).to_arrow_table()

    def names(self, sql: str) -> list[str]:
        """The query's columns, without running it."""
        return unique(self._relation(sql).columns)

    def table(self, sql: str) -> pl.DataFrame:
        return pl.concat(self.tables(sql))


def unique(names: list[str]) -> list[str]:
    return [
        f"{name}_{names[:at].count(name)}" if name in names[:at] else name
        for at, name in enumerate(names)
    ]


def _polars(table: pa.Table) -> pl.DataFrame:
    """DuckDB's sums are 128-bit and its literals decimal; users expect Int64 and Float64."""
    for at, field in enumerate(table.schema):
        if field.type == pa.month_day_nano_interval():
            spans = [
                None
                if s is None
                else ((s.months * 30 + s.days) * 86_400 * 10**6 + s.nanoseconds // 1000)
                for s in table[at].to_pylist()
            ]
            table = table.set_column(at, field.name, pa.array(spans, pa.duration("us")))
    frame = pl.DataFrame(table)
    decimals = (c for c in frame if isinstance(c.dtype, pl.Decimal))
    return frame.with_columns(c.cast(pl.Float64 if c.dtype.scale else pl.Int64) for c in decimals)  # type: ignore[attr-defined]


class _Stream:
    """Each time DuckDB starts to read, the scan starts again."""

    def __init__(
        self, session: Session, schema: pa.Schema, tables: Callable[[], Iterator[pl.DataFrame]]
    ) -> None:
        self._session, self._schema, self._tables = session, schema, tables

    def __arrow_c_schema__(self) -> Any:
        return self._schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return pa.RecordBatchReader.from_batches(self._schema, self._batches()).__arrow_c_stream__()

    def _batches(self) -> Iterator[pa.RecordBatch]:
        try:
            for table in self._tables():
                yield from to_arrow(table).to_batches(BATCH_ROWS)
        except GStarError as error:
            self._session.failure = error
            raise


def described(error: Exception) -> tuple[str, int | None]:
    """DuckDB's message, and the byte at which it points."""
    text = str(error)
    try:
        detail = json.loads(text[text.index("{") :])
    except ValueError:
        detail = {"exception_message": text}
    if detail.get("exception_type") == "Out of Memory":
        return f"The query needs over {MEMORY_LIMIT} of memory. Filter or aggregate it more.", None
    message = re.sub(
        r"\nCandidate bindings: (.*)", r" Did you mean \1?", detail["exception_message"].strip()
    )
    message = " ".join(line.strip() for line in message.replace("!", ".").splitlines()[:2])
    return message, int(detail["position"]) if "position" in detail else None
