"""What the public classes need from a store, whether it is local, on a cluster or behind HTTP."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Protocol

import polars as pl

from gstar.model.updates import Updates
from gstar.operations.loading import LoadOptions
from gstar.operations.outcomes import Commit, GraphInfo, Notice, Removed, Staged, Stats
from gstar.operations.reports import LoadReport
from gstar.operations.requests import Request

TableStream = Generator[pl.DataFrame, None, None]
"""At least one table, all with one schema."""
NoticeStream = Generator[tuple[Notice, pl.DataFrame], None, None]
"""It waits for each next change, and never ends by itself."""


@dataclass(frozen=True)
class Preview:
    """The outcome of a dry run."""

    rows: pl.DataFrame
    """The first rows, as understood."""
    snapshots: pl.DataFrame
    """snapshot, name, start, end, partial, vertices and edges of what would be stored."""
    report: LoadReport


class Backend(Protocol):
    runs_python: ClassVar[bool]

    @property
    def place(self) -> str: ...

    def graphs(self) -> list[str]: ...

    def describe(self, name: str) -> GraphInfo: ...

    def tables(self, request: Request, stats: Stats) -> TableStream: ...

    def follow(self, request: Request, after: str | None) -> NoticeStream: ...

    def sql(self, text: str, params: Any, seconds: float | None) -> TableStream: ...

    def create(
        self, name: str, directed: bool, seal_updates: int | None, seal_seconds: float | None
    ) -> GraphInfo: ...

    def commit(
        self, graph: str, updates: Updates, name: str | None, parent: str | None
    ) -> Commit: ...

    def stage(self, graph: str, batches: Sequence[Updates]) -> Staged: ...

    def load(self, name: str, source: Any, options: LoadOptions) -> LoadReport: ...

    def preview(self, name: str, source: Any, options: LoadOptions) -> Preview: ...

    def save(self, request: Request, name: str) -> GraphInfo: ...

    def drop(self, name: str, snapshots: str | None) -> GraphInfo: ...

    def retract(self, name: str, where: Any, dry_run: bool) -> Removed: ...

    def erase(self, name: str, vertices: Sequence[int | str], dry_run: bool) -> Removed: ...

    def info(self) -> pl.DataFrame: ...

    def verify(self) -> pl.DataFrame: ...

    def backup(self, target: Path) -> None: ...

    def compact(self) -> tuple[int, int]: ...

    def cluster(self, action: str, arguments: dict[str, Any]) -> pl.DataFrame: ...

    def close(self) -> None: ...
