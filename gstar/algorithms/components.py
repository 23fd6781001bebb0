"""Weak components: the smallest id spreads along edges in both directions."""

from typing import Any

from gstar.engine.compiler.built_ins import BuiltIn
from gstar.engine.schedule import Plan
from gstar.engine.strategies import built_in_plan
from gstar.model.source import Source


class SmallestId(BuiltIn):
    column = "component"
    combine = min
    monotone = True
    weight = None
    direction = "both"

    def give(self, vertex: Any) -> None:
        self.initial(vertex)

    def initial(self, vertex: Any) -> Any:
        return vertex.order


def plan(graph: Source) -> Plan:
    return built_in_plan(SmallestId(), graph.ids(), "vertex")
