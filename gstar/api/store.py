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
from gstar.backends.protocol import Backend, Preview, TableStream
from gstar.errors import GStarError
from gstar.operations.loading import LoadOptions, Loads
from gstar.operations.registry import annotate, resolving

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
    """A store of graphs, made by `gstar.open`. It is safe to use from several threads.

    `store[name]` is a graph, and iterating gives the names. `help(gstar)` describes the store of
    these examples.

    Examples
    --------
    >>> "toy" in store, len(store["toy"])
    (True, 3)
    """

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.cluster = Cluster(backend)

    def graphs(self) -> list[str]:
        """List the names of the graphs.

        Examples
        --------
        >>> "toy" in store.graphs()
        True
        """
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
        """Create an empty graph.

        Parameters
        ----------
        name
            The graph's name.
        directed
            Whether edges have a direction.
        seal_updates
            Make a snapshot of the staged updates when there are this many.
        seal_seconds
            Make a snapshot of the staged updates when they have waited this long.

        Examples
        --------
        >>> g = store.create("roads", directed=False)
        >>> len(g), g.directed
        (0, False)
        """
        return Graph(
            self.backend, self.backend.create(name, directed, seal_updates, seal_seconds).name
        )

    def _load(self, name: str, source: Any, options: LoadOptions) -> LoadedGraph:
        return LoadedGraph(self.backend, name, self.backend.load(name, source, options))

    @_with_parameters_of(Loads.load)
    def preview(self, name: str, source: Any, **options: Any) -> Preview:
        """Show what `load` would do, without storing anything. It takes the parameters of `load`.

        Examples
        --------
        >>> events = pl.DataFrame({"from": [1, 2], "to": [2, 3]})
        >>> store.preview("mail", events).report.columns
        {'src': 'from', 'dst': 'to'}
        """
        return self.backend.preview(name, source, LoadOptions.of(**options))

    def query(
        self, sql: str, params: Params = None, *, timeout: float | None = None
    ) -> pl.DataFrame:
        """Run a SELECT. Every algorithm and table is a function in it.

        Parameters
        ----------
        sql
            One SELECT.
        params
            The values of ? or of $name.
        timeout
            Give up after this many seconds. Default: 3600.

        Examples
        --------
        >>> store.query("SELECT max(hops) AS hops FROM bfs('toy', ?)", ["a"]).item()
        3
        """
        return collected(self.query_batches(sql, params, timeout=timeout))

    def query_batches(
        self, sql: str, params: Params = None, *, timeout: float | None = None
    ) -> TableStream:
        """Run a SELECT whose result is too large to hold. It takes the parameters of `query`.

        Examples
        --------
        >>> sum(batch.height for batch in store.query_batches("SELECT * FROM edges('toy')"))
        12
        """
        return self.backend.sql(sql, params, timeout)

    def drop(self, name: str) -> None:
        """Delete a graph. Later writes use its space again; `compact` returns it.

        Parameters
        ----------
        name
            The graph's name.

        Examples
        --------
        >>> _ = store.create("draft")
        >>> store.drop("draft")
        >>> "draft" in store
        False
        """
        self.backend.drop(name, None)

    def info(self) -> pl.DataFrame:
        """Give each graph's size, and an estimate of it if every snapshot were stored separately.

        Examples
        --------
        >>> store.info().filter(graph="toy")["snapshots"].item()
        3
        """
        return self.backend.info()

    def verify(self) -> pl.DataFrame:
        """Check every block and count, and list what is damaged: no rows if all is well.

        Examples
        --------
        >>> store.verify().is_empty()
        True
        """
        return self.backend.verify()

    def backup(self, target: str | PathLike[str]) -> None:
        """Copy the store, consistently even while others write.

        Parameters
        ----------
        target
            A new folder.

        Examples
        --------
        >>> store.backup("copy.gstar")
        >>> with gstar.open("copy.gstar") as copy:
        ...     len(copy["toy"])
        3
        """
        self.backend.backup(Path(target).expanduser())

    def compact(self) -> tuple[int, int]:
        """Return free space to the disk, and give the bytes before and after.

        Examples
        --------
        >>> before, after = store.compact()
        >>> after <= before
        True
        """
        return self.backend.compact()

    def close(self) -> None:
        """Release the store. A `with` block does so at its end.

        Examples
        --------
        >>> city = gstar.open("city.gstar")
        >>> city.close()
        >>> city
        <store ...city.gstar>
        """
        self.backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        try:
            graphs = f": {', '.join(self.graphs()) or 'no graphs':.200}"
        except GStarError:  # it is closed or out of reach
            graphs = ""
        return f"<store {self.backend.place}{graphs}>"

    def _repr_html_(self) -> str:
        return card(self.backend.place, "A gstar store.", table=self.info())
