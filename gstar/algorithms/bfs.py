"""Fewest hops: shortest paths in which every edge has length 1."""

from collections.abc import Sequence

from gstar.algorithms.sssp import ShortestPaths
from gstar.engine.schedule import Plan
from gstar.engine.strategies import plan_for
from gstar.model.source import Source


class Hops(ShortestPaths):
    column = "hops"


def plan(graph: Source, source: int | str | Sequence[int | str]) -> Plan:
    return plan_for(Hops(source, weight=None), graph.ids(), "integer")
