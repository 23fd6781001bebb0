"""A saved view, or an export that is loaded again, is the view; and a faithful one goes on."""

import pytest

from tests.revisions.test_invariant import Story, check_views


@pytest.fixture(params=["save", "export"])
def copied(request, tmp_path):
    def make(store, view, name):
        if request.param == "save":
            return view.save(name)
        view.export(tmp_path / "copy.parquet")
        return store.load(name, tmp_path / "copy.parquet")

    return make


@pytest.mark.parametrize("seed", range(1, 20, 3))
def test_a_copy_goes_on_as_the_graph_would(store, request, copied, seed):
    if seed % 2:
        request.getfixturevalue("tiny")
    story = Story(store, seed)
    for step in range(9):
        story.step()
        if step % 3 == 2:
            original = story.model.graph
            made = copied(store, original, f"copy {step}")
            assert made.snapshots(details=True).equals(original.snapshots(details=True))
            assert (
                made.events()
                .rows()
                .drop("end", "action", strict=False)
                .equals(original.events().rows().drop("end", "action", strict=False))
            )
            story.model.name = made.name
        story.model.check()
    check_views(story.model, story.rng)
    assert store.verify().is_empty()
