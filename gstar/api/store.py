"""A store of graphs."""

from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Self

import polars as pl

from gstar.api.cluster import Cluster
from gstar.api.display import card
from gstar.api.graph import Graph
from gstar.api.result import collected
from gstar.backends.protocol import Backend, TableStream
from gstar.operations.loading import LoadOptions
from gstar.operations.reports import Preview

Params = Sequence[Any] | Mapping[str, Any] | None


class Store:
    """Made by `gstar.open`. It is safe to use from several threads."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.cluster = Cluster(backend)

    def graphs(self) -> list[str]:
        return self.backend.graphs()

    def __getitem__(self, name: str) -> Graph:
        return Graph(self.backend, self.backend.describe(name).name)

    def __iter__(self) -> Iterator[str]:
        return iter(self.graphs())

    def create(
        self,
        name: str,
        directed: bool = True,
        *,
        seal_updates: int | None = None,
        seal_seconds: float | None = None,
    ) -> Graph:
        """An empty graph. It may seal staged updates by itself, after so many or so long."""
        return Graph(
            self.backend, self.backend.create(name, directed, seal_updates, seal_seconds).name
        )

    def load(self, name: str, source: Any, **options: Any) -> Graph:
        """Load files, a folder or a DataFrame into a new graph, or append to one. See
        `LoadOptions`.

        All of it is stored, or nothing. The graph's `report` says how the input was read.
        """
        return Graph(self.backend, name, self.backend.load(name, source, LoadOptions.of(**options)))

    def preview(self, name: str, source: Any, **options: Any) -> Preview:
        """What `load` would do, without storing anything."""
        return self.backend.preview(name, source, LoadOptions.of(**options))

    def query(
        self, sql: str, params: Params = None, *, timeout: float | None = None
    ) -> pl.DataFrame:
        """Run a SELECT. `params` are bound to ? or $name. `timeout` is in seconds."""
        return collected(self.query_batches(sql, params, timeout=timeout))

    def query_batches(
        self, sql: str, params: Params = None, *, timeout: float | None = None
    ) -> TableStream:
        """As `query`, for results too large to hold."""
        return self.backend.sql(sql, params, timeout)

    def drop(self, name: str) -> None:
        """Delete a graph. Later writes use its space again; `compact` returns it."""
        self.backend.drop(name, None)

    def info(self) -> pl.DataFrame:
        """Each graph's size, and an estimate of its size if every snapshot were stored
        separately.
        """
        return self.backend.info()

    def verify(self) -> pl.DataFrame:
        """Check every block and count. Returns what is damaged: no rows if all is well."""
        return self.backend.verify()

    def backup(self, target: str | PathLike[str]) -> None:
        """Copy the store to a new folder, consistently even while others write."""
        self.backend.backup(Path(target).expanduser())

    def compact(self) -> tuple[int, int]:
        """Return free space to the disk. Returns the bytes before and after."""
        return self.backend.compact()

    def close(self) -> None:
        self.backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<store {self.backend.place}>"

    def _repr_html_(self) -> str:
        return card(self.backend.place, "A gstar store.", table=self.info())
