"""GraphX's `pregel` as a classic program.

An iteration takes two supersteps. In the first, vertices with a message run `vprog` and tell their
targets. In the second, each target, which remembers what it was told, runs `send_msg` on its
in-edges.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

from gstar.engine.classic.program import ClassicProgram
from gstar.errors import InputError

_DIRECTIONS: dict[str, Callable[[bool, bool], bool]] = {
    "out": lambda src, dst: src,
    "in": lambda src, dst: dst,
    "either": lambda src, dst: src or dst,
    "both": lambda src, dst: src and dst,
}


class Triplet(NamedTuple):
    src: int | str
    dst: int | str
    src_value: Any
    dst_value: Any
    weight: float


class GraphX(ClassicProgram):
    """A vertex's state is its value, whether it ran `vprog` last, and its in-edges' sources."""

    def __init__(
        self,
        initial_message: Any,
        vprog: Callable[[Any, Any, Any], Any],
        send_msg: Callable[[Triplet], Any],
        merge_msg: Callable[[Any, Any], Any],
        initial: Any,
        max_iterations: int | None,
        active_direction: str,
    ) -> None:
        if str(active_direction).lower() not in _DIRECTIONS:
            raise InputError(
                f"active_direction cannot be {active_direction!r}. Use out, in, either or both."
            )
        self._first = initial_message
        self._initial = initial
        self._direction = active_direction.lower()
        self._vprog = vprog
        self._send = send_msg
        self._merge = merge_msg
        self.iterations = None if max_iterations is None else 2 * max_iterations + 1

    def initial(self, id: int | str) -> Any:
        return self._initial(id) if callable(self._initial) else self._initial, False, {}

    def compute(self, vertex: Any, messages: list[Any]) -> None:
        value, ran, sources = vertex.value
        if vertex.superstep % 2 == 0:
            message = reduce(self._merge, messages) if vertex.superstep else self._first
            vertex.value = self._vprog(vertex.id, value, message), True, sources
            for target, weight in vertex.edges.items():
                vertex.send(target, (vertex.id, (vertex.value[0], weight)))
            return
        told = dict(messages)
        sources |= told
        for src, (src_value, weight) in sources.items():
            if _DIRECTIONS[self._direction](src in told, ran):
                for target, message in (
                    self._send(Triplet(src, vertex.id, src_value, value, weight)) or ()
                ):
                    vertex.send(target, message)
        vertex.value = value, False, sources
        vertex.vote_to_halt()

    def result(self, value: Any) -> Any:
        return value[0]
