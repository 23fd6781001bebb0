"""Chooses segment moves by the G* paper's formula, for a pair of workers a and b:

    benefit = sum over patterns q of  p(q) * (time(q, Sa, Sb) before - time(q, Sa, Sb) after)

A step moves a segment, or all that a worker has of one group, or swaps two such. It must repay its
copying within HORIZON queries and fit on the disks. It must also lower one measure of the whole
cluster, a norm close to the busiest worker's time, so no placement can come round again.

    _seconds[pattern, worker]             the estimated time as things are
    after[there, back, pattern, worker]   the same, after one move from a to b and one from b to a
    benefit, allowed[there, back]         of that pair of moves

Move 0 on each side moves nothing, so that single moves and swaps are judged in one array.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from gstar.cluster import costs as model
from gstar.cluster.costs import Costs, Pattern
from gstar.cluster.placement import Placement, Segment, may_move
from gstar.model.arrays import Floats

HORIZON = 100
LEAST_GAIN = 0.03
"""A smaller share of the pair's time is within the noise of the measured costs."""
_PAIRED_WORKERS = 6
"""Pairs are drawn from so many of the busiest workers, and as many of the idlest."""
_MOVES_A_SIDE = 64


@dataclass
class Situation:
    placement: Placement
    rows: Mapping[Segment, int]
    sizes: Mapping[Segment, int]
    nodes: Mapping[int, str]
    room: dict[int, float]
    """Free bytes on each live worker."""
    costs: Costs

    def holders(self, replica: int) -> dict[Segment, int]:
        return {segment: copies[replica] for segment, copies in self.placement.items()}


class Move(NamedTuple):
    segments: tuple[Segment, ...]
    source: int
    target: int


class Improvement(NamedTuple):
    replica: int
    moves: tuple[Move, ...]
    """One, or the two of a swap."""
    benefit: float


def plan(situation: Situation, replica: int, patterns: Sequence[Pattern]) -> Iterator[Improvement]:
    """Each improvement is applied to `situation` before it is given."""
    while patterns and (improvement := _Search(situation, replica, patterns).best()):
        for segments, source, target in improvement.moves:
            for segment in segments:
                copies = situation.placement[segment]
                situation.placement[segment] = (*copies[:replica], target, *copies[replica + 1 :])
                situation.room[source] += situation.sizes[segment]
                situation.room[target] -= situation.sizes[segment]
        yield improvement


class _Search:
    def __init__(self, situation: Situation, replica: int, patterns: Sequence[Pattern]) -> None:
        self._situation = situation
        self._replica = replica
        self._patterns = patterns
        self._holders = situation.holders(replica)
        workers = max(situation.nodes) + 1
        self._groups = model.rows_by_group(self._holders, situation.rows, workers)
        self._chances = np.array([pattern.probability for pattern in patterns])
        self._seconds = np.array(
            [model.worker_seconds(p, self._groups, situation.costs, workers) for p in patterns]
        )

    def best(self) -> Improvement | None:
        by_load = sorted(
            self._situation.room, key=lambda w: -float(self._chances @ self._seconds[:, w])
        )
        ends = by_load[:_PAIRED_WORKERS] + by_load[_PAIRED_WORKERS:][-_PAIRED_WORKERS:]
        improvements = (self._best_between(*pair) for pair in combinations(ends, 2))
        return max(
            filter(None, improvements), key=lambda improvement: improvement.benefit, default=None
        )

    def _moves(self, source: int, target: int) -> list[Move]:
        """The first moves nothing."""
        situation = self._situation
        by_group: dict[tuple[str, int], list[Segment]] = {}
        for segment, worker in self._holders.items():
            asked = any(
                p.graph == segment.graph and segment.group in p.batches for p in self._patterns
            )
            if (
                worker == source
                and asked
                and may_move(situation.placement[segment], self._replica, target, situation.nodes)
            ):
                by_group.setdefault(segment[:2], []).append(segment)
        bundles = [tuple(group) for group in by_group.values() if len(group) > 1]
        bundles += [(segment,) for group in by_group.values() for segment in group]
        spread = bundles[:: -(-len(bundles) // _MOVES_A_SIDE) or 1]
        return [Move(segments, source, target) for segments in [(), *spread]]

    def _change(self, move: Move) -> Floats:
        """In seconds, by [pattern, worker]."""
        change = np.zeros_like(self._seconds)
        if move.segments:
            graph, group, _ = move.segments[0]
            before = self._groups[graph, group]
            costs = self._situation.costs
            after = before.copy()
            rows = sum(self._situation.rows[segment] for segment in move.segments)
            after[[move.source, move.target]] += -rows, rows
            for at, pattern in enumerate(self._patterns):
                if pattern.graph == graph:
                    change[at] = model.group_seconds(
                        pattern, group, after, costs
                    ) - model.group_seconds(pattern, group, before, costs)
        return change

    def _best_between(self, a: int, b: int) -> Improvement | None:
        situation = self._situation
        there = self._moves(a, b)
        back = self._moves(b, a)
        after = (
            self._seconds
            + np.array([*map(self._change, there)])[:, None]
            + np.array([*map(self._change, back)])
        )
        before = self._seconds[:, [a, b]].max(axis=1) @ self._chances
        benefit = before - after[..., [a, b]].max(axis=-1) @ self._chances
        out, into = (
            np.array([sum(situation.sizes[s] for s in m.segments) for m in side])
            for side in (there, back)
        )
        gained = out[:, None] - into
        allowed = (gained <= max(situation.room[b], 0)) & (-gained <= max(situation.room[a], 0))
        allowed &= benefit > np.maximum(
            LEAST_GAIN * before, (out[:, None] + into) * situation.costs.move / HORIZON
        )
        allowed &= self._measure(after) < self._measure(self._seconds)
        allowed &= np.array(
            [
                [
                    not (x.segments and y.segments) or x.segments[0][:2] != y.segments[0][:2]
                    for y in back
                ]
                for x in there
            ]
        )
        if not allowed.any():
            return None
        one, other = np.unravel_index(np.where(allowed, benefit, 0).argmax(), benefit.shape)
        moves = tuple(move for move in (there[one], back[other]) if move.segments)
        return Improvement(self._replica, moves, float(benefit[one, other]))

    def _measure(self, seconds: Floats) -> Floats:
        return np.linalg.norm(seconds, 16, axis=-1) @ self._chances  # type: ignore[no-any-return]
