"""What an algorithm gives the engine, and how its batches are spread over threads."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeVar

from gstar import progress, threads
from gstar.engine.chunk import Chunk
from gstar.engine.program import Program
from gstar.engine.resident import snapshot
from gstar.model.arrays import Floats, Ints
from gstar.operations.outcomes import Stats

Partial = TypeVar("Partial")
ColumnKind = Literal["float", "integer", "group", "vertex"]
"""What a column's numbers mean. The last two name groups: by a number, or by a vertex's `order`."""

RESIDENT = "resident"
LEAST_SHARED_ROWS = 20_000
"""Below this many vertices and edges, starting threads costs more than it gains."""


class VertexValues(NamedTuple):
    """Those of some consecutive positions. They may be overwritten once the next are asked for."""

    positions: range
    vertices: Ints
    """The ascending code of each row."""
    columns: list[Floats]
    """Each is [row, lane], with 1, 4 or 16 lanes. NaN in the first means no row."""


Runner = Callable[[range, Stats], Iterable[VertexValues]]
"""Computes batch after batch of ascending positions, and may carry state from one to the next."""


class Task(NamedTuple):
    """An algorithm made ready for one chunk."""

    strategy: str
    grain: int
    """How many positions make a batch."""
    runner: Callable[[], Runner]
    """Called once for each thread."""
    parallel: bool = True


@dataclass(frozen=True)
class Plan:
    """An algorithm with its arguments checked."""

    columns: Mapping[str, ColumnKind]
    prepare: Callable[[Chunk], Task]
    chained: bool = False
    """Whether a snapshot's values depend on earlier ones, so that chunks must run in order."""
    main_line: bool = False
    """Whether scenarios are left out."""
    program: Program | None = None
    """The vertex program, where that is all there is to it. Workers can then share a snapshot."""
    check: Callable[[Chunk], None] = lambda chunk: None
    resume: Callable[[Chunk, snapshot.Resident, Stats], VertexValues] | None = None
    """Computes a resident snapshot, whose weights are the program's."""

    def takes_resident(self, chunk: Chunk) -> bool:
        return self.resume is not None and snapshot.suits(chunk)


@contextmanager
def resident_for(plan: Plan, chunk: Chunk, stats: Stats) -> Iterator[snapshot.Resident]:
    started = time.perf_counter()
    with snapshot.borrowed(chunk, plan.program.weight if plan.program else None) as resident:
        plan.check(chunk)
        stats.add(Stats(RESIDENT, loading_seconds=time.perf_counter() - started))
        yield resident


def compute(
    plan: Plan, chunk: Chunk, reduce: Callable[[VertexValues], Partial], stats: Stats
) -> Iterator[Partial]:
    """`reduce` of each batch's values, in order. It runs on the thread that made them."""
    if plan.resume and plan.takes_resident(chunk):
        with resident_for(plan, chunk, stats) as resident:
            done = Stats()
            partial = reduce(plan.resume(chunk, resident, done))
        stats.add(done)
        progress.count_supersteps(done.supersteps)
        yield partial
        return
    started = time.perf_counter()
    plan.check(chunk)
    task = plan.prepare(chunk)
    stats.add(Stats(task.strategy, loading_seconds=time.perf_counter() - started))
    batches = [range(len(chunk))[at : at + task.grain] for at in range(0, len(chunk), task.grain)]
    worthwhile = task.parallel and chunk.size * len(chunk) >= LEAST_SHARED_ROWS
    runners = [task.runner() for _ in range(min(chunk.threads, len(batches)) if worthwhile else 1)]

    def work(index: int) -> tuple[list[Partial], Stats]:
        progress.check()
        runner = runners[index % len(runners)]
        done = Stats()
        return [reduce(vertex_values) for vertex_values in runner(batches[index], done)], done

    # A runner always gets the same batches, so warm starts repeat from run to run.
    for partials, done in threads.in_order(work, range(len(batches)), len(runners), pinned=True):
        stats.add(done)
        progress.count_supersteps(done.supersteps)
        yield from partials
