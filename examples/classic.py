"""The examples of the Pregel paper, in the classic form."""

import math
import operator
from typing import Any, NamedTuple

import gstar

Id = int | str


class MaximumValue(gstar.ClassicProgram):
    """Each vertex learns the largest id that can reach it."""

    combine = max

    def initial(self, id: Id) -> Any:
        return id

    def compute(self, vertex: gstar.ClassicVertex, messages: list[Any]) -> None:
        if vertex.superstep == 0 or messages[0] > vertex.value:
            vertex.value = max([vertex.value, *messages])
            vertex.send_to_neighbours(vertex.value)
        vertex.vote_to_halt()


class Routes(gstar.ClassicProgram):
    """Shortest distances, with the vertex before each on its route."""

    combine = min

    def __init__(self, source: Id) -> None:
        self.source = source

    def initial(self, id: Id) -> Any:
        return math.inf, None

    def compute(self, vertex: gstar.ClassicVertex, messages: list[Any]) -> None:
        offers = [(0.0, None)] if vertex.superstep == 0 and vertex.id == self.source else messages
        if offers and offers[0][0] < vertex.value[0]:
            vertex.value = offers[0]
            for target, length in vertex.edges.items():
                vertex.send(target, (offers[0][0] + length, vertex.id))
        vertex.vote_to_halt()

    def result(self, value: Any) -> Any:
        return {"distance": value[0], "previous": value[1]} if value[0] < math.inf else None


class PageRank(gstar.ClassicProgram):
    """Ends when an aggregator shows that the scores have settled."""

    column, combine = "score", sum
    aggregators = dict.fromkeys(("change", "dangling"), gstar.Aggregator(operator.add, 0.0))

    def compute(self, vertex: gstar.ClassicVertex, messages: list[Any]) -> None:
        if vertex.superstep > 1 and vertex.aggregated("change") < 1e-9:
            vertex.vote_to_halt()
            return
        score = 1 / vertex.graph_size
        if vertex.superstep:
            score = 0.85 * sum(messages) + (0.15 + 0.85 * vertex.aggregated("dangling")) * score
            vertex.aggregate("change", abs(score - vertex.value))
        vertex.value = score
        if vertex.edges:
            vertex.send_to_neighbours(score / len(vertex.edges))
        else:
            vertex.aggregate("dangling", score)


class BipartiteMatching(gstar.ClassicProgram):
    """A maximal matching, by rounds of request, grant, accept and confirm."""

    column = "partner"

    def __init__(self, left: set[Id]) -> None:
        self.left = left

    def compute(self, vertex: gstar.ClassicVertex, messages: list[Any]) -> None:
        phase, free = vertex.superstep % 4, vertex.value is None
        if phase == 0 and free and vertex.id in self.left:
            vertex.send_to_neighbours(vertex.id)
        elif phase == 1 and free:
            for at, asker in enumerate(messages):
                vertex.send(asker, vertex.id if at == 0 else None)
        elif phase == 2:
            vertex.value = next((granter for granter in messages if granter is not None), None)
            if vertex.value is None:
                return
            vertex.send(vertex.value, vertex.id)
        elif phase == 3 and vertex.id in self.left:
            return  # it was denied, and asks again
        elif phase == 3:
            vertex.value = messages[0]
        vertex.vote_to_halt()


class SemiCluster(NamedTuple):
    score: float
    members: tuple[Id, ...]
    inner: float
    boundary: float


class SemiClustering(gstar.ClassicProgram):
    """Each vertex's best small, tightly knit groups. The graph must be undirected."""

    column, iterations = "clusters", 8

    def __init__(self, size: int = 4, kept: int = 4, boundary_factor: float = 0.2) -> None:
        self.size, self.kept, self.boundary_factor = size, kept, boundary_factor

    def initial(self, id: Id) -> Any:
        return []

    def compute(self, vertex: gstar.ClassicVertex, messages: list[Any]) -> None:
        offered = {c for sent in messages for c in sent} or {SemiCluster(0, (), 0, 0)}
        open_to_me = (
            c for c in offered if len(c.members) < self.size and vertex.id not in c.members
        )
        ranked = sorted(offered | {self._joined(c, vertex) for c in open_to_me}, reverse=True)
        vertex.send_to_neighbours([c for c in ranked if c.members][: self.kept])
        mine = {*vertex.value, *(c for c in ranked if vertex.id in c.members)}
        vertex.value = sorted(mine, reverse=True)[: self.kept]

    def _joined(self, cluster: SemiCluster, vertex: gstar.ClassicVertex) -> SemiCluster:
        inside = sum(weight for other, weight in vertex.edges.items() if other in cluster.members)
        inner = cluster.inner + inside
        boundary = cluster.boundary + sum(vertex.edges.values()) - 2 * inside
        members = tuple(sorted((*cluster.members, vertex.id)))
        pairs = len(members) * (len(members) - 1) / 2
        score = (inner - self.boundary_factor * boundary) / pairs if pairs else 0
        return SemiCluster(score, members, inner, boundary)

    def result(self, value: Any) -> Any:
        return [list(cluster.members) for cluster in value]


class Peeling(gstar.ClassicProgram):
    """Removes vertices with fewer than k neighbours until none is left to remove: the k-core."""

    column = "degree"

    def __init__(self, k: int) -> None:
        self.k = k

    def compute(self, vertex: gstar.ClassicVertex, messages: list[Any]) -> None:
        vertex.value = len(vertex.edges)
        if vertex.value < self.k:
            vertex.remove_vertex(vertex.id)
            vertex.send_to_neighbours("look again")
        vertex.vote_to_halt()

    def missing_vertex(self, id: Id) -> bool:
        return False
