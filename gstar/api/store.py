"""A store of graphs."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, ParamSpec, Self, TypeVar, get_type_hints

import polars as pl

from gstar.api.cluster import Cluster
from gstar.api.display import card
from gstar.api.graph import Graph, LoadedGraph
from gstar.api.result import collected
from gstar.backends.protocol import Backend, TableStream
from gstar.operations.loading import LoadOptions, Loads
from gstar.operations.registry import annotate, resolving
from gstar.operations.reports import Preview

Params = Sequence[Any] | Mapping[str, Any] | None
_Parameters = ParamSpec("_Parameters")
_Returned = TypeVar("_Returned")


def _with_parameters_of(
    model: Callable[_Parameters, Any],
) -> Callable[[Callable[..., _Returned]], Callable[_Parameters, _Returned]]:
    """Shows editors and help() the keywords of `model` in place of a method's **options."""

    def copy(method: Any) -> Any:
        returned = method.__annotations__["return"]
        hints = get_type_hints(model, localns=globals()) | {"return": returned}
        annotate(method, inspect.signature(model), hints)
        return method

    return copy


@resolving(LoadedGraph=LoadedGraph)
class Store(Loads):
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

    def _load(self, name: str, source: Any, options: LoadOptions) -> LoadedGraph:
        return LoadedGraph(self.backend, name, self.backend.load(name, source, options))

    @_with_parameters_of(Loads.load)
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
