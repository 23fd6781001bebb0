"""Programs in the fast form. Run one with `graph.run(WidestPath("a"))`."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import gstar


class WidestPath(gstar.Program):
    """The most that one route from the source can carry."""

    column, combine, monotone = "width", max, True

    def __init__(self, source: int | str) -> None:
        self.source = source

    def initial(self, vertex: gstar.Vertex) -> Any:
        return math.inf if vertex.among(self.source) else -math.inf

    def message(self, value: Any, edge: gstar.Edge) -> Any:
        return min(value, edge.weight)

    def result(self, value: Any, vertex: gstar.Vertex) -> Any:
        return value if value > -math.inf else None


class Katz(gstar.Program):
    """Walks into a vertex, each step discounted by `alpha`."""

    column, aggregators, in_place, warm_start = "katz", {"change": max}, True, True

    def __init__(self, alpha: float, tol: float = 1e-9) -> None:
        self.alpha, self.tol = alpha, tol

    def apply(self, value: Any, inbox: Any, vertex: gstar.Vertex) -> Any:
        return 1 + self.alpha * inbox

    def aggregate(self, value: Any, previous: Any, vertex: gstar.Vertex) -> Mapping[str, Any]:
        return {"change": abs(value - previous)}

    def done(self, graph: gstar.GraphTotals) -> Any:
        return graph.change < self.tol


class Adoption(NamedTuple):
    adopted: Any
    step: Any


class Cascade(gstar.Program):
    """A vertex adopts once at least half of those that point to it have."""

    def __init__(self, seeds: list[int | str]) -> None:
        self.seeds = seeds

    def initial(self, vertex: gstar.Vertex) -> Any:
        return Adoption(vertex.among(self.seeds), 0)

    def message(self, value: Adoption, edge: gstar.Edge) -> Any:
        return value.adopted

    def apply(self, value: Adoption, inbox: Any, vertex: gstar.Vertex) -> Any:
        if value.adopted or inbox == 0 or 2 * inbox < vertex.in_degree:
            return value
        return Adoption(True, vertex.graph.superstep)
