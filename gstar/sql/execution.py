"""Runs a query on one state of a store, within its time limit."""

import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import chain
from typing import Any

import duckdb
import polars as pl

from gstar import progress
from gstar.errors import CancelledError, InputError, LimitError, NotFoundError, QueryError
from gstar.sql import duck, explaining
from gstar.sql.duck import Session
from gstar.sql.scans import FUNCTIONS, Answer, Reader
from gstar.storage.transactions import Reading
from gstar_query import Plan, PlanError, Scan, make_plan
from gstar_query.errors import locate

DEFAULT_SECONDS = 3600.0
PUSH_DOWN = True


def execute(
    reading: Reading, answer: Answer, text: str, params: Any, seconds: float | None
) -> Iterator[pl.DataFrame]:
    if not isinstance(text, str) or not isinstance(seconds, int | float | None):
        raise InputError(
            f"A query is SQL text, and its timeout a number; not {text!r:.60} and {seconds!r}."
        )
    try:
        plan = make_plan(text, params, FUNCTIONS, PUSH_DOWN)
    except PlanError as error:
        raise _located(text, str(error), error.offset) from None
    except RecursionError:
        raise QueryError("The query is nested too deeply. Split it with WITH.") from None
    readers = [_reader(text, scan, reading, answer) for scan in plan.scans]
    zones = (getattr(reader.selection.table["end"].dtype, "time_zone", None) for reader in readers)
    with closing(
        Session(next(filter(None, zones), "UTC"), reading.threads, plan.params)
    ) as session:
        tables = _run(plan, readers, session, text)
        with _limited(session, seconds or DEFAULT_SECONDS) as watch:
            while True:
                with watch.active(), _translated(session, text, None):
                    table = next(tables, None)
                if table is None:
                    return
                yield table


def _reader(text: str, scan: Scan, reading: Reading, answer: Answer) -> Reader:
    try:
        reader = Reader(scan, reading, answer)
        reader.schema  # noqa: B018
    except (InputError, NotFoundError) as error:
        message = str(error)
        blamed = (
            n
            for n, v in scan.arguments.items()
            if message.startswith(f"{n} of") or repr(str(v)) in message
        )
        place = "graph" if "has no graph" in message else next(blamed, "")
        raise _located(text, message, scan.offsets[place]) from None
    return reader


def _run(plan: Plan, readers: list[Reader], session: Session, text: str) -> Iterator[pl.DataFrame]:
    started = time.perf_counter()
    names = None
    if plan.explain or any(scan.partial for scan in plan.scans):
        for reader in readers:
            session.register(reader.scan.table, reader.schema)
        with _translated(session, text, plan):
            names = session.names(plan.plain.text)
        if not all(_adds_up(reader, session) for reader in readers if reader.scan.partial):
            plan.sql = plan.plain.text
            for scan in plan.scans:
                scan.partial = None
    for reader in readers:
        _supply(reader, session, plan.explain == "plan")
    with _translated(session, text, None if names else plan):
        tables = (
            table.rename(dict(zip(table.columns, names or table.columns, strict=True)))
            for table in session.tables(plan.sql)
        )
        if not plan.explain:
            yield from tables
            return
        outcome = (
            (sum(map(len, tables)), time.perf_counter() - started)
            if plan.explain == "analyze"
            else None
        )
    yield pl.DataFrame({"plan": list(explaining.lines(plan, readers, outcome))})


def _adds_up(reader: Reader, session: Session) -> bool:
    """Whether partial sums merge into just what DuckDB's own sum and avg would give."""
    try:
        return all(kind.is_integer() or kind.is_float() for kind in reader.summed(session))
    except duckdb.BinderException:
        return False


def _supply(reader: Reader, session: Session, only_explain: bool) -> None:
    scan = reader.scan
    try:
        reader.narrow(session)
    except duckdb.Error:  # the query itself will report this, at its place, if a row gets that far
        progress.check()
    if only_explain or scan.function == "vertices":
        reader.explain()
    if only_explain:
        return
    if scan.partial:
        session.register(scan.table, *reader.partials(session))
        return
    tables = reader.tables()
    first, second = next(tables), next(tables, None)
    if second is None:
        session.register(scan.table, first)
        return
    begun, watch = [chain([first, second], tables)], progress.current() or progress.Watch()

    def restart() -> Iterator[pl.DataFrame]:
        rest = begun.pop() if begun else reader.tables()
        while True:
            with watch.active():
                table = next(rest, None)
            if table is None:
                return
            yield table

    session.stream(scan.table, first.clear(), restart, once=scan.uses > 1)


@contextmanager
def _limited(session: Session, seconds: float) -> Iterator[progress.Watch]:
    caller, finished, deadline = progress.current(), threading.Event(), time.monotonic() + seconds
    watch = progress.Watch(caller.listener if caller else None, caller)

    def guard() -> None:
        while not finished.wait(0.05):
            if watch.cancelled or time.monotonic() > deadline:
                watch.cancel()
                session.interrupt()

    thread = threading.Thread(target=guard, daemon=True)
    thread.start()
    try:
        yield watch
    except CancelledError:
        if time.monotonic() > deadline:
            raise LimitError(
                f"The query ran for over {seconds:g} s. Select less, or raise its timeout."
            ) from None
        raise
    finally:
        watch.cancel()
        finished.set()
        thread.join()


@contextmanager
def _translated(session: Session, text: str, plan: Plan | None) -> Iterator[None]:
    """With a plan, the SQL that failed is its plain text, so the place is known."""
    try:
        yield
    except (duckdb.Error, OSError, pl.exceptions.PolarsError, RuntimeError) as error:
        if session.failure:
            raise session.failure from None
        progress.check()
        if "Query interrupted" in str(error):
            raise KeyboardInterrupt from None
        message, byte = duck.described(error)
        offset = (
            plan.plain.origin(len(plan.plain.text.encode()[:byte].decode(errors="ignore")))
            if plan and byte is not None
            else None
        )
        raise _located(text, message, offset) from None


def _located(text: str, message: str, offset: int | None) -> QueryError:
    if offset is None:
        return QueryError(message)
    line, column, picture = locate(text, offset)
    error = QueryError(f"Line {line}, column {column}: {message}\n{picture}")
    error.line, error.column = line, column
    return error
