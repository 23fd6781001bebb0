"""Chooses how a vertex program shares work across the snapshots of a chunk."""

from collections.abc import Callable

import numpy as np

from gstar.engine import relaxation, supersteps, sweep
from gstar.engine.chunk import Chunk
from gstar.engine.compiler.lowering import Lowered
from gstar.engine.program import Program
from gstar.engine.schedule import ColumnKind, Plan, Task
from gstar.model.ids import Ids
from gstar.model.versions import Versions

SWEEP_LOSS = 0.005
"""A sweep is chosen where a snapshot loses less than this share of its edges, on average."""


def plan_for(
    program: Program,
    ids: Ids,
    kind: ColumnKind = "float",
    check: Callable[[Chunk], None] | None = None,
) -> Plan:
    lowered = {False: Lowered(program, ids, False)}

    def prepare(chunk: Chunk) -> Task:
        edges = chunk.edges(program.weight)
        weighted = edges.weight is not None
        if weighted not in lowered:
            lowered[weighted] = Lowered(program, ids, weighted)
        if not lowered[weighted].relaxes:
            return supersteps.task(lowered[weighted], chunk, edges)
        strategy = sweep if _changes_little(edges, len(chunk)) else relaxation
        return strategy.task(lowered[weighted], chunk, edges)  # type: ignore[no-any-return]

    columns = dict.fromkeys(lowered[False].columns, kind)
    return Plan(columns, prepare, program=program, check=check or (lambda chunk: None))


def _changes_little(edges: Versions, count: int) -> bool:
    lost = np.count_nonzero(edges.stop < count)
    alive = edges.stop.sum(dtype=np.int64) - edges.first.sum(dtype=np.int64)
    return bool(count > 1 and lost < SWEEP_LOSS * alive)
