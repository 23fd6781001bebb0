"""Puts more rows in order than memory should hold, by merging sorted runs from a nameless file.

Each run is sorted and written as pages. The merge reads the pages of all runs by their first key,
so rows with a key below that of the next page are complete.
"""

import tempfile
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple

import polars as pl

from gstar import progress
from gstar.errors import StoreError
from gstar.model.matching import stable_order

RUN_ROWS = 1 << 22
"""So many rows are sorted in memory."""
PAGE_ROWS = 1 << 14
"""The merge holds about one page of each run."""
KEY = " key"


class _Page(NamedTuple):
    first_key: int
    offset: int
    size: int


def by_key(tables: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """The rows of at least one table, regrouped so that each table has all the rows of a range of
    the integer column KEY. The ranges ascend. The rows within a table are in no order.
    """
    tables = iter(tables)
    run, more = _next_run(tables, [])
    if not more:
        yield run
        return
    try:
        with tempfile.TemporaryFile() as file:
            pages = list(_written(run, file))
            while more:
                del run  # before the next one is gathered
                run, more = _next_run(tables, more)
                pages += _written(run, file)
            del run
            yield from _merged(sorted(pages), file)
    except OSError as error:
        raise StoreError(
            f"A large result could not be sorted in {tempfile.gettempdir()}: "
            f"{error.strerror or error}. Make room there, or set TMPDIR to another folder."
        ) from None


def _next_run(
    tables: Iterator[pl.DataFrame], waiting: list[pl.DataFrame]
) -> tuple[pl.DataFrame, list[pl.DataFrame]]:
    """A run that starts with `waiting`, and the table that starts the next run, if any."""
    count = sum(map(len, waiting))
    for table in tables:
        if waiting and count + table.height > RUN_ROWS:
            return _joined(waiting), [table]
        waiting.append(table)
        count += table.height
    return _joined(waiting), []


def _joined(tables: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(tables, how="vertical_relaxed", rechunk=True)


def _written(run: pl.DataFrame, file: IO[bytes]) -> Iterator[_Page]:
    order = stable_order(run[KEY].to_numpy())
    for start in range(0, len(order), PAGE_ROWS):
        progress.check()
        page = run[order[start : start + PAGE_ROWS]]
        offset = file.tell()
        yield _Page(page[KEY][0], offset, file.write(page.write_ipc_stream(None).getbuffer()))


def _merged(pages: list[_Page], file: IO[bytes]) -> Iterator[pl.DataFrame]:
    waiting: list[pl.DataFrame] = []
    count = 0
    for page in pages:
        progress.check()
        if count >= RUN_ROWS // 8:
            rows = _joined(waiting)
            complete = rows[KEY] < page.first_key  # no page still to come has these keys
            waiting = [rows.filter(~complete)]
            count = 0
            yield rows.filter(complete)
        file.seek(page.offset)
        waiting.append(pl.read_ipc_stream(file.read(page.size)))
        count += waiting[-1].height
    yield _joined(waiting)
