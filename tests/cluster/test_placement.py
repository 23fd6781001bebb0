"""Placement, the cost model and the planner, without Ray."""

import random

import pytest

from gstar.cluster import costs, placement, planner
from gstar.cluster.costs import Costs, Pattern
from gstar.cluster.placement import Segment, Settings


def test_the_model_gives_the_papers_table():
    """One snapshot takes 200 s to load and 100 s to compute; spread out, 17 s to transmit."""
    paper = Costs(load=2, scan=1, latency=17, transmit=0, sharing=0)
    rows = {Segment("g", group, part): 1 for group in range(100) for part in range(100)}
    narrow, wide = ({s: s[axis] for s in rows} for axis in (1, 2))
    one, every = (
        Pattern("g", "pagerank", dict.fromkeys(range(n), 1), supersteps=1) for n in (1, 100)
    )
    table = [
        costs.estimate(query, layout, rows, paper)
        for query in (one, every)
        for layout in (narrow, wide)
    ]
    assert table == [300, 20, 300, 2000]


def test_the_planner_makes_the_papers_swap():
    """G1 and G2 are asked about together, and G3 alone, equally often."""
    g11, g12, g21, g22, g31, g32 = (
        Segment("g", group, part) for group in (1, 2, 3) for part in (1, 2)
    )
    placed = dict.fromkeys((g11, g21, g22), (0,)) | dict.fromkeys((g12, g31, g32), (1,))
    ones, prices = (
        dict.fromkeys(placed, 1),
        Costs(load=1, scan=1, latency=0.5, transmit=0, sharing=0),
    )
    now = planner.Situation(placed, ones, ones, {0: "a", 1: "b"}, {0: 9, 1: 9}, prices)
    patterns = [
        Pattern("g", "", batches, probability=0.5, supersteps=1)
        for batches in ({1: 1, 2: 1}, {3: 1})
    ]
    (improvement,) = planner.plan(now, 0, patterns)
    assert {s for s, copies in placed.items() if copies == (0,)} == {g31, g21, g22}
    assert improvement.benefit == 0.5 * (6.5 - 4) + 0.5 * (4 - 2.5)


def check(placed, settings, live):
    for copies in placed.values():
        assert len(set(copies)) == len(settings.layouts) and set(copies) <= set(live)


@pytest.mark.parametrize("seed", range(12))
def test_invariants_hold_through_splits_losses_and_moves(seed):
    rng = random.Random(seed)
    count = rng.choice([4, 5, 9, 30, 100])
    layouts = [rng.choice(placement.LAYOUTS) for _ in range(rng.randrange(1, 4))]
    settings = Settings(layouts, {w: f"node {w % 4}" for w in range(count)}, "")
    placed, live = {}, set(range(count))
    for groups, parts in ((2, 2), (3, 2), (5, 4)):
        sizes = {
            Segment("g", g, p): rng.randrange(10**5, 10**7)
            for g in range(groups)
            for p in range(parts)
        }
        before, placed = placed, placement.completed(placed, sizes, settings, live)
        assert before.items() <= placed.items()
        check(placed, settings, live)
    patterns = [
        Pattern("g", "", dict.fromkeys(rng.sample(range(5), n), n), probability=0.5) for n in (1, 4)
    ]
    now = planner.Situation(placed, sizes, sizes, settings.nodes, dict.fromkeys(live, 2e7), Costs())
    start, seen = costs.expected(patterns, now.holders(0), sizes, now.costs), set()
    for improvement in planner.plan(now, 0, patterns):
        assert (
            improvement.benefit > 0
            and min(now.room.values()) >= 0
            and placement.encoded(placed) not in seen
        )
        seen.add(placement.encoded(placed))
    assert costs.expected(patterns, now.holders(0), sizes, now.costs) <= start
    assert not list(planner.plan(now, 0, patterns))
    assert all(
        len({settings.nodes[w] for w in copies}) == len(layouts) for copies in placed.values()
    )
    live.remove(lost := rng.choice(sorted(live)))
    after = placement.completed(placed, sizes, settings, live)
    check(after, settings, live)
    assert all(a in (b, lost) for s in placed for a, b in zip(placed[s], after[s], strict=True))
