"""The interface of a classic Pregel program (Malewicz et al. 2010)."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple


class Aggregator(NamedTuple):
    merge: Callable[[Any, Any], Any]
    initial: Any = None
    """What a superstep starts from; None to start from the first value given."""
    sticky: bool = False
    """Whether it goes on from the superstep before."""


class ClassicProgram:
    """Override `compute`. Values and messages may be any Python objects.

    `compute` runs once for all snapshots that look the same to it, so it must depend on nothing
    but its arguments and the program's settings. Messages arrive in order of their sender's id.
    """

    column: str = "value"
    weight: str | None = "weight"
    """The edge attribute that gives edges their first values."""
    aggregators: Mapping[str, Aggregator] = {}
    combine: Callable[..., Any] | None = None
    """`sum`, `min`, `max`, or a method that merges two messages."""
    iterations: int | None = None
    """Stop after this many supersteps."""
    max_supersteps: int = 10_000
    """Not to have halted by then is an error."""

    def initial(self, id: int | str) -> Any:
        return None

    def compute(self, vertex: Any, messages: list[Any]) -> None:
        """One superstep of one active vertex. See `gstar.engine.classic.vertex.Vertex`."""
        vertex.vote_to_halt()

    def result(self, value: Any) -> Any:
        """What the table shows: a value, a dict of columns, or None for no row."""
        return value

    def vertex_conflict(self, id: int | str, values: list[Any]) -> Any:
        """The value of a vertex that was added twice; that of an existing one comes first."""
        return values[0]

    def edge_conflict(self, src: int | str, dst: int | str, values: list[Any]) -> Any:
        """The value of an edge that was added twice; that of an existing one comes first."""
        return values[-1]

    def missing_vertex(self, id: int | str) -> bool:
        """Whether to create an absent vertex that a message or a new edge names."""
        return True
