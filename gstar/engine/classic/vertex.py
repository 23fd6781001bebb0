"""The vertex that `compute` is given.

A call starts out standing for every snapshot in which the vertex has this value and this inbox.
When it first looks at something that differs among them, such as its edges, the set narrows to
those that agree, and the others get a call of their own. So snapshots part only when it matters.
"""

from collections.abc import Mapping
from typing import Any

from gstar.engine.classic.shared import Shared, own
from gstar.errors import ProgramError, suggestion
from gstar.model.ids import canonical

Id = int | str
Edges = dict[Id, Any]


class Vertex:
    def __init__(
        self,
        id: Id,
        value: Any,
        superstep: int,
        snapshots: int,
        edges: Shared[Edges],
        totals: Mapping[str | None, Shared[Any]],
    ) -> None:
        self.id = id
        self.value = value
        self.superstep = superstep
        self.halted = False
        self.snapshots = snapshots
        self._all_edges = edges
        self._totals = totals
        self.own_edges: Edges | None = None
        self.messages: list[tuple[Id, Any]] = []
        self.shares: list[tuple[str, Any]] = []
        self.requests: list[tuple[str, Any, Any]] = []

    def _agreed(self, options: Shared[Any]) -> Any:
        lowest = self.snapshots & -self.snapshots
        members, value = next(option for option in options if option[0] & lowest)
        self.snapshots &= members
        return value

    @property
    def edges(self) -> Edges:
        """The value of each out-edge, by target. Changes to it hold at once."""
        if self.own_edges is None:
            self.own_edges = {target: own(v) for target, v in self._agreed(self._all_edges).items()}
        return self.own_edges

    @property
    def graph_size(self) -> int:
        """The number of vertices."""
        return self._agreed(self._totals[None])  # type: ignore[no-any-return]

    def aggregated(self, name: str) -> Any:
        """An aggregator's value after the superstep before."""
        return own(self._agreed(self._totals[self._known(name)]))

    def aggregate(self, name: str, value: Any) -> None:
        self.shares.append((self._known(name), own(value)))

    def _known(self, name: str) -> str:
        if name not in self._totals:
            hint = suggestion(name, filter(None, self._totals)) or " Add it to `aggregators`."
            raise ProgramError(f"The program has no aggregator {name!r}.{hint}")
        return name

    def send(self, target: Id, message: Any) -> None:
        """To any id, for the next superstep."""
        self.messages.append((canonical(target), own(message)))

    def send_to_neighbours(self, message: Any) -> None:
        message = own(message)
        self.messages += [(target, message) for target in self.edges]

    def vote_to_halt(self) -> None:
        self.halted = True

    def remove_edge(self, src: Id, dst: Id) -> None:
        """This and the three below apply before the next superstep, in the order listed here."""
        self.requests.append(("remove_edge", (canonical(src), canonical(dst)), None))

    def remove_vertex(self, id: Id) -> None:
        self.requests.append(("remove_vertex", canonical(id), None))

    def add_vertex(self, id: Id, value: Any = None) -> None:
        self.requests.append(("add_vertex", canonical(id), own(value)))

    def add_edge(self, src: Id, dst: Id, value: Any = 1.0) -> None:
        self.requests.append(("add_edge", (canonical(src), canonical(dst)), own(value)))
