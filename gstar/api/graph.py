"""A stored graph: a view of all its snapshots that can also be written."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol

from gstar.api.view import View
from gstar.backends.protocol import Backend
from gstar.errors import InputError
from gstar.model.selectors import Selector, as_text
from gstar.model.updates import Updates
from gstar.operations.outcomes import Commit, Staged
from gstar.operations.reports import LoadReport
from gstar.operations.requests import Request


class Frame(Protocol):
    """A Polars, pandas or Arrow table."""

    @property
    def columns(self) -> Any: ...


Edges = Iterable[Sequence[Any] | Mapping[str, Any]] | Frame | None
Vertices = Iterable[Any] | Frame | None


class Graph(View):
    def __init__(self, backend: Backend, name: str) -> None:
        super().__init__(backend, Request(name))

    def commit(
        self,
        add_edges: Edges = None,
        *,
        remove_edges: Edges = None,
        add_vertices: Vertices = None,
        remove_vertices: Vertices = None,
        name: str | None = None,
        parent: Selector | None = None,
        clear: bool = False,
    ) -> Commit:
        """Make a snapshot, atomically and durably.

        It is the head of the main line, with any staged updates, after removing edges, removing
        vertices, adding vertices and adding edges. With `parent` it starts from that snapshot and
        is a scenario, which leaves the head and the staged updates alone. With `clear` it starts
        empty. An edge is (src, dst), (src, dst, weight) or (src, dst, weight, {attributes}); a
        vertex is an id or (id, {attributes}). DataFrames with those column names work too.
        """
        rows = {"add_edges": add_edges, "remove_edges": remove_edges}
        updates = Updates.of(
            clear, **rows, add_vertices=add_vertices, remove_vertices=remove_vertices
        )
        return self._backend.commit(
            self.name, updates, name, None if parent is None else as_text(parent)
        )

    def commit_networkx(
        self, graph: Any, *, name: str | None = None, parent: Selector | None = None
    ) -> Commit:
        """Make a snapshot equal to a NetworkX graph, storing only what differs.

        With `parent` it is a scenario.
        """
        if (
            not hasattr(graph, "is_multigraph")
            or graph.is_multigraph()
            or graph.is_directed() != self.directed
        ):
            kind = "DiGraph" if self.directed else "Graph"
            raise InputError(
                f"{self.name!r} takes a networkx.{kind}, not a {type(graph).__name__}. Convert it."
            )
        edges, vertices = graph.edges(data=True), graph.nodes(data=True)
        return self.commit(edges, add_vertices=vertices, name=name, parent=parent, clear=True)

    def stage(
        self,
        add_edges: Edges = None,
        *,
        remove_edges: Edges = None,
        add_vertices: Vertices = None,
        remove_vertices: Vertices = None,
    ) -> Staged:
        """Store updates durably, to become part of the next main-line commit."""
        rows = {"add_vertices": add_vertices, "remove_vertices": remove_vertices}
        return self._backend.stage(
            self.name, [Updates.of(add_edges=add_edges, remove_edges=remove_edges, **rows)]
        )

    def drop_snapshots(self, snapshots: Selector) -> None:
        """Delete snapshots. The others keep their numbers and contents."""
        self._backend.drop(self.name, as_text(snapshots))


class LoadedGraph(Graph):
    """The graph that `Store.load` returns. Its `report` says how the input was read."""

    def __init__(self, backend: Backend, name: str, report: LoadReport) -> None:
        super().__init__(backend, name)
        self.report = report
