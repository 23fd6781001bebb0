"""Betweenness (Brandes 2001), by igraph on each snapshot, scaled to lie between 0 and 1."""

import math

import igraph
import numpy as np

from gstar.engine import per_snapshot
from gstar.engine.chunk import Chunk
from gstar.engine.magnitudes import headroom
from gstar.engine.schedule import Plan, Task
from gstar.errors import InputError
from gstar.model.arrays import Floats
from gstar.model.source import Source


def plan(graph: Source, weight: str | None, samples: int | None, seed: int) -> Plan:
    def prepare(chunk: Chunk) -> Task:
        edges = chunk.edges(weight)
        if edges.weights.min(initial=1) <= 0:
            raise InputError(
                f"{chunk.describe(edges, int(edges.weights.argmin()))} has a {weight} of 0 or "
                "less, which betweenness cannot use. Leave such edges out with "
                f"where(edges='{weight} > 0')."
            )
        chunk.check_weights(weight, "betweenness")

        def solve(snapshot: per_snapshot.CsrGraph) -> list[Floats]:
            pairs = zip(snapshot.sources.tolist(), snapshot.others.tolist(), strict=True)
            built = igraph.Graph(snapshot.size, pairs, directed=graph.directed)
            sources = per_snapshot.sample(snapshot, chunk, samples, seed)
            subset = {"sources": sources.tolist()} if len(sources) < snapshot.size else {}
            lengths = None if snapshot.weights is None else _lengths(snapshot.weights).tolist()
            paths = np.array(built.betweenness(weights=lengths, **subset))
            others = np.full(snapshot.size, len(sources))
            others[sources] -= 1
            return [
                paths * (1 if graph.directed else 2) / np.maximum(others * (snapshot.size - 2), 1)
            ]

        return per_snapshot.task(chunk, edges, solve, parallel=False)

    return Plan({"betweenness": "float"}, prepare)


def _lengths(weights: Floats) -> Floats:
    """igraph takes lengths within 1e-10 for equal, so the least is scaled up to 1 or more."""
    shift = min(1 - math.frexp(weights.min(initial=1))[1], headroom(weights))
    return np.maximum(np.ldexp(weights, shift), 1e-9)
