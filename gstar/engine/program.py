"""The vertex-program interface, for built-in algorithms and users' programs alike."""

from collections.abc import Callable, Mapping
from typing import Any, Literal

Combiner = Callable[..., Any]
"""One of the built-ins `sum`, `min` and `max`."""


class Program:
    """What each vertex does in each superstep, written for one snapshot with plain numbers.

    In a superstep every vertex sends `message` along its edges. The messages to a vertex are
    merged by `combine`, and `apply` makes its new value of them. A snapshot is finished when
    `done` says so, or when no value changes. A value is a number, or a tuple, NamedTuple or dict of
    numbers.

    A vertex offers `out_degree`, `in_degree`, `out_weight`, `loop_weight`, `among(ids)`,
    `lookup(mapping, default)`, `order` (the place of its id among all ids) and `graph`. An edge
    offers `weight` and `source`. `graph` offers `vertices`, `superstep`, each aggregator, and
    each name in `memory`.
    """

    combine: Combiner = sum
    column: str = "value"
    """The name of the result's column, where the result is one number."""
    weight: str | None = "weight"
    """The edge attribute behind `edge.weight`; None for 1."""
    direction: Literal["out", "in", "both"] = "out"
    """Along which of a vertex's edges it sends."""
    self_loops: bool = True
    """Whether a vertex sends to itself along a self-loop."""
    aggregators: Mapping[str, Combiner] = {}
    """How the values from `aggregate` are merged over all vertices of a snapshot."""
    memory: tuple[str, ...] = ()
    """Numbers for a whole snapshot, which start at 0 and are set by `remember`."""
    iterations: int | None = None
    """Stop after this many supersteps."""
    max_supersteps: int = 10_000
    """Not to be finished by then is an error."""

    monotone: bool = False
    """Promises that `combine` is min or max, that a message is never better than the value that
    sends it, and that a better value never sends a worse message. `apply` is then not used."""
    in_place: bool = False
    """Allows a vertex to see values from the same superstep."""
    warm_start: bool = False
    """Allows an earlier snapshot's result in place of `initial`."""
    rounds_messages: bool = False
    """Allows messages to be rounded to float32."""

    def initial(self, vertex: Any) -> Any:
        return 0.0

    def message(self, value: Any, edge: Any) -> Any:
        """A number, or None to send nothing."""
        return value

    def apply(self, value: Any, inbox: Any, vertex: Any) -> Any:
        """The new value. Without messages, `inbox` is 0, inf or -inf, to suit `combine`."""
        return self.combine((value, inbox))

    def aggregate(self, value: Any, previous: Any, vertex: Any) -> Mapping[str, Any]:
        """This vertex's share of each aggregator, which all see in the next superstep."""
        return {}

    def remember(self, graph: Any) -> Mapping[str, Any]:
        """The new value of each name in `memory`. It runs after each superstep, after `done`."""
        return {}

    def done(self, graph: Any) -> Any:
        return False

    def result(self, value: Any, vertex: Any) -> Any:
        """What the table shows: a value, or None for no row."""
        return value
