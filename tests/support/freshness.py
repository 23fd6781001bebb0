"""Compares what an open store answers with what it would if it remembered nothing."""

from polars.testing import assert_frame_equal

import gstar
from gstar.operations.outcomes import Stats
from gstar.storage import transactions
from gstar.storage.cache import Cache


class Forgetful:
    """A local backend, with no cache at all."""

    def __init__(self, backend):
        self._backend = backend

    def __getattr__(self, name):
        return getattr(self._backend, name)

    def tables(self, request, stats: Stats):
        with self._backend.reading() as reading:
            reading.cache = Cache(0)
            yield from self._backend.answer(reading, request, stats)


class Degrees(gstar.Program):
    """Uses every table of degrees."""

    iterations = 1
    direction = "in"

    def initial(self, vertex):
        return vertex.out_degree + 10 * vertex.in_degree + vertex.out_weight + vertex.loop_weight

    def message(self, value, edge):
        return value * edge.weight

    def apply(self, value, inbox, vertex):
        return value + inbox


def assert_fresh(view, rng):
    """The same sources come back often, so that states are resumed."""
    fresh = gstar.View(Forgetful(view._backend), view._request)
    vertices = fresh.vertices().rows()["vertex"].unique().sort().to_list()
    if not vertices:
        return
    source, target = vertices[len(vertices) // 2], rng.choice(vertices)
    questions = [
        lambda v: v.components().rows(),
        lambda v: v.degrees().rows(),
        lambda v: v.bfs(source).rows(),
        lambda v: v.sssp(source).rows(),
        lambda v: v.pagerank().rows(),
        lambda v: v.pagerank(weight="weight").rows(),
        lambda v: v.run(Degrees()).rows(),
        lambda v: v.core_numbers().rows(),
        lambda v: v.sssp(source).path(target),
    ]
    for ask in questions:
        assert_frame_equal(outcome(ask, view), outcome(ask, fresh), rel_tol=1e-12, abs_tol=2e-6)


def outcome(ask, view):
    try:
        return ask(view)
    except gstar.InputError as error:  # such as a negative weight
        return view.snapshots().with_columns(error=len(str(error)))


def commit_edge(path, name, edge, page_records):
    """For another process to run. The size of a page is part of the format, so it must agree."""
    transactions.PAGE_RECORDS = page_records
    with gstar.open(path) as store:
        store[name].commit(add_edges=[edge])
