"""Chooses how a vertex program shares work across the snapshots of a scene."""

from collections.abc import Callable

import numpy as np

from gstar.engine import relaxation, supersteps, sweep
from gstar.engine.compiler.lowering import Lowered
from gstar.engine.program import Program
from gstar.engine.scene import Scene
from gstar.engine.schedule import Kind, Plan, Task
from gstar.model.ids import Ids
from gstar.model.versions import Versions

SWEEP_LOSS = 0.005
"""A sweep is chosen where a snapshot loses less than this share of its edges, on average."""


def plan_for(
    program: Program, ids: Ids, kind: Kind = "float", check: Callable[[Scene], None] | None = None
) -> Plan:
    lowered = {False: Lowered(program, ids, False)}

    def prepare(scene: Scene) -> Task:
        edges = scene.edges(program.weight)
        weighted = edges.weight is not None
        if weighted not in lowered:
            lowered[weighted] = Lowered(program, ids, weighted)
        if not lowered[weighted].relaxes:
            return supersteps.task(lowered[weighted], scene, edges)
        strategy = sweep if _changes_little(edges, len(scene)) else relaxation
        return strategy.task(lowered[weighted], scene, edges)  # type: ignore[no-any-return]

    columns = dict.fromkeys(lowered[False].columns, kind)
    return Plan(columns, prepare, program=program, check=check or (lambda scene: None))


def _changes_little(edges: Versions, count: int) -> bool:
    lost = np.count_nonzero(edges.stop < count)
    alive = edges.stop.sum(dtype=np.int64) - edges.first.sum(dtype=np.int64)
    return bool(count > 1 and lost < SWEEP_LOSS * alive)
