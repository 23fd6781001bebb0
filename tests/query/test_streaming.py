"""Results come in bounded batches, which together are the same table at any size."""

import random
import tempfile

import polars as pl
import pytest

import gstar
from gstar.query.reducers import sorting


def churning(store, directed):
    rng, g = random.Random(3), store.create("g", directed=directed)
    for _ in range(24):
        pairs = [(f"v{rng.randrange(90)}", f"v{rng.randrange(90)}") for _ in range(25)]
        edges = [(*pair, rng.randint(1, 3), {"kind": rng.choice("ab")}) for pair in pairs]
        g.commit(edges, clear=rng.random() < 0.25)
    return g


@pytest.mark.parametrize("directed", [True, False])
def test_every_reduction_streams(store, request, monkeypatch, directed):
    g = churning(store, directed)
    asked = [
        *((result, "changes", {}) for result in (g.edges(), g.vertices(), g.degrees())),
        (g.components(), "changes", {}),
        (g.select("G2..G9,G15..").edges(), "changes", {}),
        *((result, "rows", {}) for result in (g.edges(), g.degrees())),
        *((result, "top", {"k": 1000}) for result in (g.edges(), g.degrees(), g.components())),
        (g.degrees(), "movers", {"k": 1000}),
        (g.components(), "events", {}),
    ]
    whole = [list(result.batches(name, **options)) for result, name, options in asked]
    request.getfixturevalue("tiny")
    monkeypatch.setattr("gstar.query.reducers.reducer.BATCH_ROWS", 8)
    for (result, name, options), (table,) in zip(asked, whole, strict=True):
        batches = list(result.batches(name, **options))
        assert table.height > 8 >= max(map(len, batches)), name
        assert pl.concat(batches).equals(table), name


def test_sorting_holds_a_small_share_of_the_rows(tiny):
    rng = random.Random(1)
    keys = [rng.randrange(2000) for _ in range(3000)]
    tables = pl.DataFrame({sorting.KEY: keys}).iter_slices(50)
    groups = [sorted(table[sorting.KEY]) for table in sorting.by_key(tables)]
    assert [key for group in groups for key in group] == sorted(keys)
    assert sum(len(set(group)) for group in groups) == len(set(keys))
    assert max(map(len, groups)) < len(keys) / 5


def test_no_room_to_sort_is_a_clear_error(store, tiny, monkeypatch, tmp_path):
    g = churning(store, True)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "gone"))
    with pytest.raises(gstar.StoreError, match="set TMPDIR"):
        g.degrees().changes()
