"""Shortest distances from one or several sources. They equal Dijkstra's in float64."""

import math
from collections.abc import Sequence
from typing import Any

from gstar.engine.program import Program
from gstar.engine.schedule import Plan
from gstar.engine.strategies import plan_for
from gstar.model.source import Source

MAX_WEIGHT = 1e298
"""No path of these overflows, which would leave its end looking unreached."""


class ShortestPaths(Program):
    column = "distance"
    combine = min
    monotone = True

    def __init__(self, sources: Any, weight: str | None) -> None:
        self.sources = sources
        self.weight = weight

    def initial(self, vertex: Any) -> Any:
        return 0 if vertex.among(self.sources) else math.inf

    def message(self, value: Any, edge: Any) -> Any:
        return value + edge.weight

    def result(self, value: Any, vertex: Any) -> Any:
        return value if value < math.inf else None


def plan(graph: Source, source: int | str | Sequence[int | str], weight: str | None) -> Plan:
    program = ShortestPaths(source, weight)
    return plan_for(
        program, graph.ids(), check=lambda chunk: chunk.check_weights(weight, "sssp", MAX_WEIGHT)
    )
