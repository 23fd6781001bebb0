"""The local clustering coefficient, as LDBC Graphalytics defines it, from the triangle counts."""

import numpy as np

from gstar.algorithms import triangles
from gstar.engine.batch import Batch
from gstar.engine.schedule import Plan
from gstar.model.arrays import Floats
from gstar.model.source import Source
from gstar.model.versions import Versions


def plan(graph: Source) -> Plan:
    def divide(batch: Batch, links: Versions, closed: Floats) -> None:
        neighbours = batch.tally("src", links, links.src) + batch.tally("dst", links, links.dst)
        possible = neighbours * (neighbours - 1.0)
        closed *= 1 if graph.directed else 2
        closed /= np.maximum(possible, 1, out=possible)

    return Plan(
        {"clustering": "float"},
        lambda chunk: triangles.task(chunk, triangles.links_of(chunk, graph.directed), divide),
    )
