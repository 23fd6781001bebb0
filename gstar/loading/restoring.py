"""Loads a graph's own export, with its snapshots, scenarios, events and options."""

import time
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, get_args

import msgspec
import numpy as np
import polars as pl

from gstar.cutting.periods import Cadence
from gstar.errors import ConflictError, InputError
from gstar.formats import archive
from gstar.formats.inputs import Upload, files_of, named_files
from gstar.loading.settings import Habits
from gstar.model.attributes import check_name
from gstar.model.contents import Contents, Header
from gstar.model.events import COMMITTED, INSTANT, REMOVE
from gstar.model.intervals import among
from gstar.model.selectors import MAX_SNAPSHOTS
from gstar.model.updates import as_frame
from gstar.model.zones import check_zone
from gstar.operations.loading import LoadOptions
from gstar.operations.reports import LoadReport
from gstar.operations.types import Combine
from gstar.revisions import copies
from gstar.storage.graph import Draft
from gstar.storage.transactions import Writing


@dataclass
class Restore:
    name: str
    file: Upload
    contents: Contents
    started: float

    @classmethod
    def prepare(cls, name: str, source: Any, options: LoadOptions) -> "Restore | None":
        """None unless `source` is one exported file."""
        started = time.perf_counter()
        named = [] if as_frame(source) is not None else named_files(source)
        if len(named) != 1 or not str(getattr(named[0], "name", named[0])).lower().endswith(
            ".parquet"
        ):
            return None
        with ExitStack() as stack:
            files = files_of(named, stack)[0]
        if len(files) != 1 or (contents := archive.read(files[0].name, files[0].path)) is None:
            return None
        if options != LoadOptions():
            raise InputError(f"{files[0].name} is a whole exported graph. Load it without options.")
        try:
            _check_header(contents.header)
            _check_rows(contents)
        except (InputError, msgspec.ValidationError) as error:
            raise archive.damaged(files[0].name, str(error)) from None
        return cls(name, files[0], contents, started)

    def first_rows(self) -> pl.DataFrame:
        edges, ids = self.contents.edges[:10], self.contents.ids
        ends = {"src": ids.gather(edges.src), "dst": ids.gather(edges.dst)}
        return pl.DataFrame(ends | {"weight": pl.Series(edges.weights)} | edges.attributes)

    def store(self, writing: Writing) -> tuple[Draft, LoadReport]:
        contents, numbers = self.contents, self.contents.header.numbers
        if self.name in writing.catalogue.graphs:
            raise ConflictError(
                f"{self.file.name} is a whole graph, and {self.name!r} exists. Load it under a "
                "new name."
            )
        draft = copies.store(writing, self.name, contents)
        last = draft.snapshot(max(numbers, default=0))
        tables = contents.edges, contents.vertices, contents.events, contents.vertex_events
        return draft, LoadReport(
            graph=self.name,
            files=[self.file.name],
            format="gstar export",
            directed=draft.directed,
            columns={},
            attributes=dict(draft.manifest.edges.schema),
            rows=sum(map(len, tables)),
            merged=0,
            skipped=0,
            first_snapshot=min(numbers, default=0),
            last_snapshot=last.number,
            vertices=last.vertices,
            edges=last.edges,
            bytes_read=self.file.path.stat().st_size,
            bytes_stored=writing.bytes_written,
            seconds=time.perf_counter() - self.started,
        )


def _require(holds: Any, fault: str) -> None:
    if not holds:
        raise InputError(fault)


def _check_header(header: Header) -> None:
    log, listed = header.log, header.snapshots
    numbers = [0, *(one.snapshot for one in listed), MAX_SNAPSHOTS + 1]
    _require(all(a < b for a, b in pairwise(numbers)), "its snapshots are out of order")
    _require(
        all(0 <= (one.parent or 0) < one.snapshot for one in listed),
        "a snapshot comes before its parent",
    )
    for zone in filter(None, (header.zone, log.zone)):
        check_zone(zone)
    _require(log.combine in get_args(Combine), f"combine cannot be {log.combine!r}")
    if log.every:
        Cadence.of(log.every, log.window, log.zone)
    msgspec.convert(header.habits or {}, Habits)


def _check_rows(contents: Contents) -> None:
    log, count = contents.header.log, len(contents.header.numbers)
    for types in (contents.edge_attributes, contents.vertex_attributes):
        names = list(types)
        for at, name in enumerate(names):
            check_name(name, names[:at])
    _require("weight" not in contents.edge_attributes, "its edges have two weights")
    if log.event_id:
        kind = contents.edge_attributes.get(log.event_id)
        _require(kind in (pl.Int64, pl.String), f"its events have no {log.event_id}")

    edges, events = contents.edges, contents.events
    with_ends = among(edges, contents.vertices)
    _require(
        np.array_equal(with_ends.counts(count), edges.counts(count)),
        "its rows and snapshots disagree",
    )
    weights = np.append(edges.weights, events.weights[~events.removes])
    _require(np.isfinite(weights).all(), "an edge has no finite weight")
    for rows in (events, contents.vertex_events):
        sequence = rows.sequence - COMMITTED * rows.committed
        _require(((sequence >= 0) & (sequence < log.sequence)).all(), "an event is out of sequence")
        _require(((rows.shape >= INSTANT) & (rows.shape <= REMOVE)).all(), "an event has no shape")
