"""Puts more rows in order than memory should hold, by merging sorted runs from a nameless file."""

import tempfile
from collections.abc import Iterable, Iterator
from itertools import chain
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
    runs = _runs(tables)
    first, second = next(runs), next(runs, None)
    if second is None:
        yield first
        return
    runs = chain(iter([first, second]), runs)
    del first, second  # so that they are freed once written
    try:
        with tempfile.TemporaryFile() as file:
            pages = sorted(page for run in runs for page in _written(run, file))
            yield from _merged(pages, file)
    except OSError as error:
        raise StoreError(
            f"A large result could not be sorted in {tempfile.gettempdir()}: "
            f"{error.strerror or error}. Make room there, or set TMPDIR to another folder."
        ) from None


def _runs(tables: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    waiting: list[pl.DataFrame] = []
    count = 0
    for table in tables:
        if count >= RUN_ROWS:
            yield _joined(waiting)
            waiting, count = [], 0
        waiting.append(table)
        count += table.height
    yield _joined(waiting)


def _joined(tables: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(tables, how="vertical_relaxed", rechunk=True)


def _written(run: pl.DataFrame, file: IO[bytes]) -> Iterator[_Page]:
    for page in run[stable_order(run[KEY].to_numpy())].iter_slices(PAGE_ROWS):
        progress.check()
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
            waiting, count = [rows.filter(~complete)], 0
            yield rows.filter(complete)
        file.seek(page.offset)
        waiting.append(pl.read_ipc_stream(file.read(page.size)))
        count += waiting[-1].height
    yield _joined(waiting)
