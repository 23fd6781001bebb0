"""A session in which DuckDB, whose rules for zones are its own, puts snapshots in the right day."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

import numpy as np
import polars as pl

from gstar.model import zones
from gstar.model.arrays import Longs
from gstar.query.sql.session import Session


@contextmanager
def in_zone(
    snapshots: list[pl.DataFrame], connect: Callable[[str], AbstractContextManager[Session]]
) -> Iterator[Session]:
    """In the zone of the first table that has one; or at a fixed offset, where DuckDB and tzdata
    disagree on one of its boundaries.
    """
    zone = "UTC"
    instants = np.empty(0, np.int64)
    for table in snapshots:
        if named := getattr(table["end"].dtype, "time_zone", None):
            bounds = pl.concat([table["start"], table["end"]]).drop_nulls()
            zone = named
            instants = bounds.dt.epoch("us").unique().sort().to_numpy()
            break
    with connect(zone) as session:
        if zone == "UTC" or _agrees(session, instants, zone):
            yield session
            return
    with connect(zones.fixed_zone(instants, zone)) as session:
        yield session


def _agrees(session: Session, instants: Longs, zone: str) -> bool:
    times = {"instant": instants, "wall": zones.wall_times(instants, zone)}
    session.register("_times", pl.DataFrame(times))
    wrong = "FROM _times WHERE epoch_us(make_timestamptz(instant)::TIMESTAMP) <> wall LIMIT 1"
    return session.table(wrong).is_empty()
