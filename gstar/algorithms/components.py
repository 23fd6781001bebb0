"""Weak components: the smallest id spreads along edges in both directions."""

from typing import Any

from gstar.engine.program import Program
from gstar.engine.schedule import Plan
from gstar.engine.strategies import plan_for
from gstar.model.source import Source


class SmallestId(Program):
    column = "component"
    combine = min
    monotone = True
    weight = None
    direction = "both"

    def initial(self, vertex: Any) -> Any:
        return vertex.order


def plan(graph: Source) -> Plan:
    return plan_for(SmallestId(), graph.ids(), "vertex")
