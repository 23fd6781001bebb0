"""The columns of a partial match, which the package's header draws."""

import numpy as np

from gstar.model.arrays import Ints
from gstar_query.patterns import Pattern

FIRST, STOP, VERTICES = range(3)
"""Vertex v is in column VERTICES + v, and the edges follow the vertices."""
UNBOUND = -1

PARTIAL_ROWS = 1 << 16
"""One step hands so many partials to the next at once."""
WORK = 1 << 22
"""A kernel returns after about so many candidates, so that the work can be cancelled."""


def edge_column(pattern: Pattern, edge: int) -> int:
    return VERTICES + len(pattern.vertices) + edge


def unbound(pattern: Pattern, count: int) -> Ints:
    return np.full((count, edge_column(pattern, len(pattern.edges))), UNBOUND, np.int32)
