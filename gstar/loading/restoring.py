"""Loads a graph's own export, with its snapshot numbers, names, periods and scenarios."""

import time
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from gstar.errors import ConflictError, InputError, LimitError
from gstar.formats import archive
from gstar.formats.inputs import Upload, files_of, named_files
from gstar.model.arrays import Ints
from gstar.model.attributes import MAX_ATTRIBUTES, check_name, type_name
from gstar.model.folding import united
from gstar.model.ids import joined
from gstar.model.intervals import among
from gstar.model.selectors import MAX_SNAPSHOTS
from gstar.model.updates import Updates, as_frame
from gstar.model.versions import OPEN, Versions
from gstar.model.zones import check_zone
from gstar.operations.loading import LoadOptions
from gstar.operations.reports import LoadReport
from gstar.storage.commits import attributes_of, oriented
from gstar.storage.graph import Draft
from gstar.storage.records import Snapshot
from gstar.storage.table import TableDraft
from gstar.storage.transactions import Writing


@dataclass
class Restore:
    name: str
    file: Upload
    header: archive.Header
    edges: pl.DataFrame
    vertices: pl.DataFrame

    @classmethod
    def prepare(cls, name: str, source: Any, options: LoadOptions) -> "Restore | None":
        """None unless `source` is one exported file."""
        named = [] if as_frame(source) is not None else named_files(source)
        if len(named) != 1 or not str(getattr(named[0], "name", named[0])).lower().endswith(
            ".parquet"
        ):
            return None
        with ExitStack() as stack:
            files = files_of(named, stack)[0]
        if len(files) != 1 or (found := archive.read(files[0].name, files[0].path)) is None:
            return None
        if options != LoadOptions():
            raise InputError(f"{files[0].name} is a whole exported graph. Load it without options.")
        return cls(name, files[0], *found)

    def first_rows(self) -> pl.DataFrame:
        return self.edges.head(10)

    def store(self, writing: Writing) -> tuple[Draft, LoadReport]:
        started, header = time.perf_counter(), self.header
        if self.name in writing.catalogue.graphs:
            raise ConflictError(
                f"{self.file.name} is a whole graph, and {self.name!r} exists. Load it under a "
                "new name."
            )
        draft = Draft.create(writing, self.name, header.directed)
        draft.manifest.zone, draft.manifest.cumulative = (
            header.zone and check_zone(header.zone),
            header.cumulative,
        )
        numbers = [listed.snapshot for listed in header.snapshots]
        self._require(all(a < b for a, b in pairwise([0, *numbers, MAX_SNAPSHOTS + 1])))
        tip = max(numbers, default=0)
        vertices, edges = self._versions(draft, np.array([*numbers, OPEN], np.int32))
        draft.vertex_table.extend(0, 0, np.empty(0, np.int64), vertices)
        draft.edge_table.extend(0, 0, np.empty(0, np.int64), edges)
        born = np.bincount(edges.first, minlength=tip + 1)
        counts = np.stack([vertices.counts(tip + 1), edges.counts(tip + 1), born], axis=1).tolist()
        snapshots = [
            Snapshot(n, None, False, v, e, b, dropped=True)
            for n, (v, e, b) in enumerate(counts)
            if n
        ]
        for listed in header.snapshots:
            self._require(0 <= (listed.parent or 0) < listed.snapshot)
            record = snapshots[listed.snapshot - 1]
            record.main, record.dropped = not listed.scenario, False
            for field in ("name", "parent", "start", "end", "partial"):
                setattr(record, field, getattr(listed, field))
        if snapshots:
            draft.record(snapshots)
        draft.save()
        last = draft.snapshot(tip)
        return draft, LoadReport(
            graph=self.name,
            files=[self.file.name],
            format="gstar export",
            directed=header.directed,
            columns={},
            attributes=dict(draft.manifest.edges.schema),
            rows=len(edges) + len(vertices),
            merged=0,
            skipped=0,
            first_snapshot=min(numbers, default=0),
            last_snapshot=tip,
            vertices=last.vertices,
            edges=last.edges,
            bytes_read=self.file.path.stat().st_size,
            bytes_stored=writing.bytes_written,
            seconds=time.perf_counter() - started,
        )

    def _versions(self, draft: Draft, numbers: Ints) -> tuple[Versions, Versions]:
        """`numbers` are the listed snapshots, then OPEN.

        A version lasts up to the next of them, so that an edge and its ends agree in the gaps.
        """
        tip = int(numbers[:-1].max(initial=0))

        def lived(
            rows: Versions, table: pl.DataFrame, attributes: dict[str, pl.Series]
        ) -> Versions:
            first, last = (
                table[end].fill_null(0).to_numpy(writable=True) for end in ("first", "last")
            )
            self._require(bool(((first >= 1) & (first <= last) & (last <= tip)).all()))
            first = numbers[numbers.searchsorted(first)]
            stop = numbers[numbers.searchsorted(last, "right")]
            return united(replace(rows, first=first, stop=stop, attributes=attributes))

        _declare(draft.vertex_table, self.vertices.drop("src", "first", "last"))
        _declare(draft.edge_table, self.edges.drop("src", "dst", "weight", "first", "last"))
        checked = Updates.of(
            add_edges=self.edges, add_vertices=self.vertices.rename({"src": "vertex"})
        )
        vertices = edges = Versions.concat([])
        if (table := checked.add_vertices) is not None:
            attributes = attributes_of(table, draft.vertex_table, "vertex", "first", "last")
            vertices = lived(Versions.of(draft.intern(table["vertex"])), table, attributes)
        if (table := checked.add_edges) is not None:
            rows = Versions.of(*oriented(draft, draft.intern(joined([table["src"], table["dst"]]))))
            attributes = attributes_of(
                table, draft.edge_table, "src", "dst", "weight", "first", "last"
            )
            edges = lived(
                replace(rows, weight=table["weight"].to_numpy(writable=True)), table, attributes
            )
        self._require(np.array_equal(among(edges, vertices).counts(tip + 1), edges.counts(tip + 1)))
        return vertices, edges

    def _require(self, holds: bool) -> None:
        if not holds:
            raise InputError(
                f"{self.file.name} is a damaged export: its rows and snapshots disagree. Export "
                "the graph again."
            )


def _declare(table: TableDraft, attributes: pl.DataFrame) -> None:
    """The copy has every attribute in its type, even one to which the export gives no value."""
    for name, kind in attributes.schema.items():
        check_name(name, ())
        table.record.schema[name] = type_name(name, kind)
    if attributes.width > MAX_ATTRIBUTES:
        raise LimitError(
            f"A graph has at most {MAX_ATTRIBUTES} attributes, not {attributes.width}."
        )
