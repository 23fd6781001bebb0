"""A graph, or a slice of one, as something to ask."""

from collections.abc import Callable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from gstar.api.display import card
from gstar.api.result import Result, collected
from gstar.backends.protocol import Backend
from gstar.engine.program import Program
from gstar.errors import InputError, ProgramError
from gstar.model import selectors
from gstar.model.frames import column_of, columns_of
from gstar.model.selectors import Selector
from gstar.operations.algorithms import Algorithms
from gstar.operations.outcomes import GraphInfo, Stats
from gstar.operations.registry import resolving
from gstar.operations.requests import Request, Step
from gstar.operations.tables import Tables
from gstar.operations.views import Views


@resolving(Result=Result, pl=pl)
class View(Algorithms, Tables, Views):
    """A view, like a result, keeps to the snapshots that existed when it was made."""

    def __init__(self, backend: Backend, request: Request) -> None:
        self._backend, self._request = backend, request

    @property
    def name(self) -> str:
        return self._request.graph

    @property
    def directed(self) -> bool:
        return self.describe().directed

    def describe(self) -> GraphInfo:
        """Facts about the stored graph: its attributes, staged updates and so on."""
        return self._backend.describe(self.name)

    def _pinned(self, **changes: Any) -> Request:
        if self._request.pin is None:
            described = self.describe()
            changes["pin"] = described.identity, described.last_snapshot
        return msgspec.structs.replace(self._request, **changes)

    def _lazy(self, step: Step) -> Result:
        return Result(self._backend, self._pinned(question=step))

    def _table(self, step: Step) -> pl.DataFrame:
        return collected(self._batches(step))

    def _batches(self, step: Step) -> Iterator[pl.DataFrame]:
        return self._backend.tables(msgspec.structs.replace(self._request, question=step), Stats())

    def _narrow(self, step: Step) -> "View":
        view = View(self._backend, self._pinned(views=(*self._request.views, step)))
        view._table(Step("outline"))  # a mistake shows here, not at the first question
        return view

    def run(self, program: Any) -> Result:
        """Run a `Program` or a `ClassicProgram` on every snapshot."""
        return self._lazy(
            Step("run" if isinstance(program, Program) else "classic", {"program": program})
        )

    def pregel(
        self,
        initial_message: Any,
        vprog: Callable[..., Any],
        send_msg: Callable[..., Any],
        merge_msg: Callable[[Any, Any], Any],
        *,
        initial: Any = None,
        max_iterations: int | None = None,
        active_direction: str = "out",
    ) -> Result:
        """Pregel with GraphX's signature. `initial` is each vertex's first value, or a function
        of its id.
        """
        from gstar.engine.classic.graphx import GraphX

        return self.run(
            GraphX(
                initial_message,
                vprog,
                send_msg,
                merge_msg,
                initial,
                max_iterations,
                active_direction,
            )
        )

    def mutated(self, program: Any) -> dict[str, Any]:
        """The last snapshot as a `ClassicProgram` leaves it, as arguments for `commit`.

        An edge or a vertex that is there before and after keeps its attributes.
        """
        from gstar.engine.classic import outcome

        view = self._one(None)
        edges, vertices = (
            view._lazy(Step("classic", {"program": program, "show": kind})).rows()
            for kind in ("edges", "vertices")
        )
        return {
            "add_edges": outcome.edges(view.edges().rows(), edges, program.weight),
            "add_vertices": outcome.vertices(view.vertices().rows(), vertices),
            "clear": True,
        }

    def __iter__(self) -> Iterator["View"]:
        """Each snapshot, as a view."""
        return self._each(self._numbers())

    def __reversed__(self) -> Iterator["View"]:
        return self._each(self._numbers().reverse())

    def _numbers(self) -> pl.Series:
        return self._table(Step("outline"))["snapshot"]

    def _each(self, numbers: pl.Series) -> Iterator["View"]:
        for number in numbers:
            step = Step("select", {"snapshots": number})
            yield View(self._backend, self._pinned(views=(*self._request.views, step)))

    def __len__(self) -> int:
        """The number of snapshots."""
        return len(self._numbers())

    def __bool__(self) -> bool:
        """True even without snapshots, so that `if graph:` tells a graph from None."""
        return True

    def __getitem__(self, snapshots: Selector) -> "View":
        """The same as `select`: `g["G3"]`, `g["G1..G10"]`, `g[date(2024, 5, 1)]`."""
        return self.select(snapshots)

    def map(self, function: Callable[["View"], Any]) -> pl.DataFrame:
        """Call `function` with each snapshot as a view. A dict gives several columns, else
        `value`.
        """
        if not self._backend.runs_python:
            raise ProgramError(
                "map runs Python code, so it is not offered over HTTP. Open the store by its path."
            )
        view = View(self._backend, self._pinned())
        outline, values = view._table(Step("outline")), [function(snapshot) for snapshot in view]
        named = values and all(isinstance(value, dict) for value in values)
        columns = columns_of(values, outline.columns) if named else [column_of("value", values)]
        return outline.select("snapshot", *columns, pl.exclude("snapshot"))

    def _one(self, snapshot: Selector | None) -> "View":
        view = self.select("last" if snapshot is None else selectors.as_text(snapshot))
        if len(numbers := view._numbers()) != 1:
            raise InputError(
                f"{snapshot!r} selects {selectors.tag(numbers)}, but one snapshot is needed here."
            )
        return view

    def to_networkx(self, snapshot: Selector | None = None) -> Any:
        """One snapshot, by default the last, as a NetworkX graph with weights and attributes."""
        from gstar.api import interchange

        return interchange.to_networkx(self._one(snapshot))

    def to_scipy(
        self, snapshot: Selector | None = None, weight: str = "weight"
    ) -> tuple[Any, pl.Series]:
        """One snapshot as a sparse adjacency matrix, and the id of each row."""
        from gstar.api import interchange

        return interchange.to_scipy(self._one(snapshot), weight)

    def export(self, path: str | PathLike[str], format: str | None = None) -> None:
        """Write all snapshots as parquet, csv or gexf, or the last as graphml, by the file's
        ending.
        """
        from gstar.api import interchange

        interchange.export(View(self._backend, self._pinned()), Path(path).expanduser(), format)

    def plot(self, snapshot: Selector | None = None, limit: int = 300) -> Any:
        """A Plotly drawing of one snapshot. Of a larger one it shows the `limit` of highest
        degree.
        """
        from gstar.api import charts

        return charts.drawing(self._one(snapshot), limit)

    def __repr__(self) -> str:
        steps = "".join(
            f".{step.name}({', '.join(repr(v) for v in step.arguments.values() if v is not None)})"
            for step in self._request.views
        )
        return f"<graph {self.name!r}{steps} in {self._backend.place}>"

    def _repr_html_(self) -> str:
        table = self.snapshots()
        note = f"{'Directed' if self.directed else 'Undirected'}, with {table.height:,} snapshots."
        return card(self.name, note, table=table)
