"""Whatever comes, in whatever order, a timed graph's main line is a cut of all its events."""

from contextlib import ExitStack
from dataclasses import replace

import pytest
from polars.testing import assert_frame_equal

import gstar
from tests.support.event_model import frame
from tests.support.model import assert_same, graphs_of
from tests.support.stories import COMBINES, Story, check_views


def tell(path, seed, steps):
    with ExitStack() as stack:
        story = Story(stack.enter_context(gstar.open(path, segment_bytes=6000, group_size=4)), seed)
        for step in range(steps):
            story.step()
            story.model.check()
            if step % 5 == 4:
                check_views(story.model, story.rng)
                assert story.model.store.verify().is_empty()
                stack.close()
                story.model.store = stack.enter_context(gstar.open(path))


@pytest.mark.parametrize("seed", range(20))
def test_any_writes_in_any_order(tmp_path, request, seed):
    if seed % 2:
        request.getfixturevalue("tiny")
    tell(tmp_path / "s.gstar", seed, 15)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(20, 220))
def test_many_more_stories(tmp_path, request, seed):
    if seed % 2:
        request.getfixturevalue("tiny")
    tell(tmp_path / "s.gstar", seed, 25)


@pytest.mark.parametrize("seed", range(0, 20, 3))
def test_batches_equal_one_load_and_a_cut_equals_a_load(store, sizes, seed):
    story = Story(store, seed)
    options, rng = story.model.rule.options(), story.rng
    events = [replace(story.event(), time=time % 90 - 20) for time in range(0, 1200, 7)]
    events = [replace(event, end=max(event.end, event.time)) for event in events]
    by_time = {}
    for event in events:
        by_time.setdefault(event.time, []).append(event)
    earliest, *others = sorted(by_time.values(), key=lambda group: group[0].time)
    rng.shuffle(others)
    for batch in ([earliest], others[:30], others[30:31], others[31:]):
        parts = store.load("parts", frame([e for group in batch for e in group]), **options)
    whole = store.load("whole", frame(events), **options)
    assert parts.snapshots().equals(whole.snapshots())
    assert_same(graphs_of(parts), graphs_of(whole))

    options |= {"every": 7, "window": 12, "combine": rng.choice(COMBINES)}
    other = store.load("other", frame(events), **options)
    del options["directed"]
    assert parts.cut(**options).snapshots().equals(other.snapshots())
    found, expected = parts.cut(**options).edges().changes(), other.edges().changes()
    assert_frame_equal(found, expected, check_column_order=False, check_exact=True)
