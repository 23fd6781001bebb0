"""HITS (Kleinberg 1999): authorities are the leading eigenvector of A'A, and hubs are A times that.

Where the leading eigenvalue is shared, as by two equal components, the answer is the limit of the
textbook iteration from equal hub scores. Lanczos steps from that start give it; ARPACK, which
restarts from random vectors, does not.
"""

from typing import Any

import numpy as np

from gstar import progress
from gstar.engine import per_snapshot
from gstar.engine.adjacency import arcs_of
from gstar.engine.chunk import Chunk
from gstar.engine.magnitudes import near_one
from gstar.engine.schedule import Plan, Task
from gstar.errors import ConvergenceError
from gstar.model.arrays import Floats
from gstar.model.source import Source

_STEPS = 24
"""Lanczos steps between restarts. Each keeps one vector of `basis`."""
_RESTARTS = 2000
_RESIDUAL = 1e-11


def plan(graph: Source, weight: str | None) -> Plan:
    def prepare(chunk: Chunk) -> Task:
        chunk.check_weights(weight, "hits")
        return per_snapshot.task(
            chunk, arcs_of(chunk.edges(weight), chunk.directed), _solve, width=2
        )

    return Plan({"authority": "float", "hub": "float"}, prepare)


def _solve(snapshot: per_snapshot.CsrGraph) -> list[Floats]:
    matrix = snapshot.matrix()
    matrix.data = near_one(matrix.data)
    start = matrix.T @ np.ones(snapshot.size)
    if not start.any():
        return [start, start]
    authority = np.abs(_leading(matrix, start))
    hub = matrix @ authority
    return [authority / authority.sum(), hub / hub.sum()]


def _leading(matrix: Any, vector: Floats) -> Floats:
    transposed = matrix.T
    basis = np.empty((_STEPS, len(vector)))
    for _ in range(_RESTARTS):
        progress.check()
        projected = np.zeros((_STEPS, _STEPS))
        length = np.linalg.norm(vector)
        for step in range(1, _STEPS + 1):
            basis[step - 1] = vector / length
            vector = transposed @ (matrix @ basis[step - 1])
            projected[step - 1, :step] = basis[:step] @ vector
            vector -= projected[step - 1, :step] @ basis[:step]
            length = np.linalg.norm(vector)
            values, vectors = np.linalg.eigh(projected[:step, :step])
            if length * abs(vectors[-1, -1]) <= _RESIDUAL * values[-1]:
                return vectors[:, -1] @ basis[:step]  # type: ignore[no-any-return]
        vector = vectors[:, -1] @ basis
    raise ConvergenceError(f"hits did not converge in {_STEPS * _RESTARTS:,} steps.")
