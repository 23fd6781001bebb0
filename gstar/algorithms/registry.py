"""The one list of algorithms. The library, CLI, SQL and HTTP all read it.

An entry is a method of `Algorithms`: its signature gives the arguments and its docstring the help.
The work is done by `plan` in the module of the same name, imported on first use so that this file
stays quick to load.
"""

from __future__ import annotations

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

if TYPE_CHECKING:
    from gstar.results.result import Result
    from gstar.results.routes import Distances

VertexId = int | str
Method = TypeVar("Method", bound=Callable[..., Any])


@dataclass(frozen=True)
class Argument:
    name: str
    type: Any
    default: Any
    """`inspect.Parameter.empty` where the argument is required."""
    help: str


@dataclass(frozen=True)
class Algorithm:
    name: str
    columns: tuple[str, ...]
    """The value columns. `summary` and `top` use the first."""
    help: str
    arguments: tuple[Argument, ...]
    has_routes: bool


ALGORITHMS: dict[str, Algorithm] = {}


def _entry(*columns: str) -> Callable[[Method], Method]:
    def register(method: Method) -> Method:
        arguments = []
        for parameter in list(inspect.signature(method).parameters.values())[1:]:
            hint = eval(parameter.annotation)
            arguments.append(
                Argument(parameter.name, hint.__origin__, parameter.default, hint.__metadata__[0])
            )
        name, has_routes = method.__name__, method.__annotations__["return"] == "Distances"
        help_text = inspect.getdoc(method) or ""
        ALGORITHMS[name] = Algorithm(name, columns, help_text, tuple(arguments), has_routes)
        return method

    return register


Sources = Annotated[
    VertexId | Sequence[VertexId], "The vertex to start from, or several: the nearest counts."
]


class Algorithms(ABC):
    """Each method returns a lazy result that covers every selected snapshot."""

    @abstractmethod
    def _algorithm(self, name: str, **arguments: Any) -> Any: ...

    @_entry("distance")
    def sssp(
        self,
        source: Sources,
        *,
        weight: Annotated[str, "The edge attribute that holds lengths."] = "weight",
    ) -> Distances:
        """Shortest distances from a source, along edge direction.

        Only reached vertices have a row. A negative weight is an error.
        """
        return self._algorithm("sssp", source=source, weight=weight)

    @_entry("hops")
    def bfs(self, source: Sources) -> Distances:
        """Fewest hops from a source, along edge direction.

        Only reached vertices have a row.
        """
        return self._algorithm("bfs", source=source)

    @_entry("score")
    def pagerank(
        self,
        *,
        damping: Annotated[float, "The chance of following an edge."] = 0.85,
        tol: Annotated[float, "The bound on the L1 distance to the exact scores."] = 1e-6,
        weight: Annotated[str | None, "Follow edges in proportion to this attribute."] = None,
        personalization: Annotated[
            Mapping[VertexId, float] | None, "Teleport to these vertices, in these proportions."
        ] = None,
        iterations: Annotated[int | None, "Run exactly this many synchronous steps."] = None,
    ) -> Result:
        """PageRank. Scores sum to 1 in each snapshot.

        The rank of vertices without out-edges follows the teleport vector.
        """
        return self._algorithm(
            "pagerank",
            damping=damping,
            tol=tol,
            weight=weight,
            personalization=personalization,
            iterations=iterations,
        )
