"""The interface of a classic Pregel program (Malewicz et al. 2010)."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol


class Aggregator(NamedTuple):
    """Merges a value from each vertex, two at a time, for all to see in the next superstep.

    Examples
    --------
    >>> class Count(gstar.ClassicProgram):
    ...     aggregators = {"seen": gstar.Aggregator(lambda a, b: a + b, 0)}
    ...     iterations = 2
    ...
    ...     def compute(self, vertex, messages):
    ...         vertex.value = vertex.aggregated("seen")
    ...         vertex.aggregate("seen", 1)
    >>> store["toy"].run(Count()).trajectory("a")["value"].to_list()
    [4, 5, 6]
    """

    merge: Callable[[Any, Any], Any]
    initial: Any = None
    """What a superstep starts from; None to start from the first value given."""
    sticky: bool = False
    """Whether it goes on from the superstep before."""


class ClassicVertex(Protocol):
    """The vertex that `ClassicProgram.compute` is given."""

    value: Any

    @property
    def id(self) -> int | str:
        """The id that it was stored with."""

    @property
    def superstep(self) -> int:
        """The number of the current superstep, from 0."""

    @property
    def graph_size(self) -> int:
        """The number of vertices."""

    @property
    def edges(self) -> dict[int | str, Any]:
        """The value of each out-edge, by target. Changes to it hold at once."""

    def send(self, target: int | str, message: Any) -> None:
        """Send to any id, for the next superstep."""

    def send_to_neighbours(self, message: Any) -> None:
        """Send along every out-edge."""

    def vote_to_halt(self) -> None:
        """Rest until a message comes."""

    def aggregate(self, name: str, value: Any) -> None:
        """Give a value to an aggregator."""

    def aggregated(self, name: str) -> Any:
        """An aggregator's value after the superstep before."""

    def remove_edge(self, src: int | str, dst: int | str) -> None:
        """Remove an edge before the next superstep, ahead of all other mutations."""

    def remove_vertex(self, id: int | str) -> None:
        """Remove a vertex before the next superstep, after edges are removed."""

    def add_vertex(self, id: int | str, value: Any = None) -> None:
        """Add a vertex before the next superstep, after all removals."""

    def add_edge(self, src: int | str, dst: int | str, value: Any = 1.0) -> None:
        """Add an edge before the next superstep, after all other mutations."""


class ClassicProgram:
    """Override `compute`. Values and messages may be any Python objects.

    `compute` runs once for all snapshots that look the same to it, so it must depend on nothing but
    its arguments and the program's settings. Messages arrive in order of their sender's id.

    Examples
    --------
    >>> class Smallest(gstar.ClassicProgram):
    ...     def compute(self, vertex, messages):
    ...         vertex.value = min([vertex.id, *messages])
    ...         vertex.send_to_neighbours(vertex.value)
    ...         vertex.vote_to_halt()
    >>> store["toy"].run(Smallest()).trajectory("f").rows()
    [(3, 'f', 'a')]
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
        """The first value of a vertex."""
        return None

    def compute(self, vertex: ClassicVertex, messages: list[Any]) -> None:
        """One superstep of one active vertex."""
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
