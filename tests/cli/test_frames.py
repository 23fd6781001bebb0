"""The room that commands get for their frames."""

import resource

from gstar.cli import with_room_for_frames


def test_calls_map_no_memory_at_any_depth():
    def descend(depth):
        for _ in range(1000):
            (lambda: None)()
        if depth:
            descend(depth - 1)

    before = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
    with_room_for_frames(lambda: descend(600))
    assert resource.getrusage(resource.RUSAGE_THREAD).ru_minflt - before < 500
