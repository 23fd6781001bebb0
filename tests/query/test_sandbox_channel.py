"""Tables cross between processes unchanged, whichever way their columns travel."""

import socket
from contextlib import closing
from datetime import UTC, datetime
from decimal import Decimal

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from gstar.query.sandbox import channel, parent
from gstar.query.sql.session import connected

TABLE = pl.DataFrame(
    {
        "": [1, 2**63 - 1, -(2**63)],
        "*": pl.Series([0, 1, 2**64 - 1], dtype=pl.UInt64),
        "^a.*$": pl.Series([1, 2, 3], dtype=pl.Int32),
        "odd": [float("nan"), float("inf"), -0.0],
        "single": pl.Series([0.1, 2, 3], dtype=pl.Float32),
        "gaps": [2**62 + 1, None, 3],
        "text": ["a", None, "é" * 20],
        "time": [datetime(2024, 1, 1, tzinfo=UTC)] * 3,
        "money": [Decimal("1.10")] * 3,
        "path": [[1], [], None],
    }
)


@pytest.mark.parametrize("large_rows", [2, 100])
@pytest.mark.parametrize(
    "table", [TABLE, TABLE[1:], TABLE.clear(), pl.concat([TABLE, TABLE], rechunk=False)]
)
def test_a_table_arrives_as_it_was_sent(table, large_rows, monkeypatch):
    monkeypatch.setattr(channel, "LARGE_ROWS", large_rows)
    ours, theirs = map(channel.Channel, socket.socketpair())
    with closing(ours), closing(theirs):
        ours.send(("item", table))
        assert_frame_equal(theirs.receive()[1], table, check_exact=True)


def test_a_child_frees_no_python_memory_without_the_gil(monkeypatch):
    monkeypatch.setenv("PYTHONMALLOC", "debug")  # which ends the child if it does
    monkeypatch.setattr(parent, "_idle", [])
    table = pl.DataFrame({"n": range(channel.LARGE_ROWS)})
    for _ in range(20):
        with connected("UTC", 2, {}, lambda: False) as session:
            session.stream("t", table.clear(), lambda: iter([table] * 8))
            assert session.table("FROM t").height == 8 * table.height
