"""Integers past 2^53, and weights near the ends of float64."""

import math
import random
from fractions import Fraction

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import gstar

BIG = 1234567890123456789


@pytest.mark.parametrize("base", [0, 2**53 - 4, BIG, -BIG, 2**63 - 9, -(2**63)])
def test_reductions_keep_every_digit_of_an_integer(store, sizes, base):
    rng, g, states = random.Random(base), store.create("g"), []
    for _ in range(12):
        new = {rng.randrange(40): rng.choice([None, *range(base, base + 9)]) for _ in range(14)}
        g.commit([(src, 99, 1, {"post": post}) for src, post in new.items()])
        state = dict(g.select("last").edges().rows()["src", "post"].rows())
        assert all(state[src] == post for src, post in new.items() if post is not None)
        states.append({src: post for src, post in state.items() if post is not None})
    g.commit(clear=True)
    expected = [
        (len(v), min(v), max(v), pytest.approx(float(Fraction(sum(v), len(v)))), sum(v))
        for v in (list(state.values()) for state in states)
    ]
    expected.append((0, None, None, None, 0))
    assert g.edges().summary("post").drop("snapshot").rows() == expected
    sql = "SELECT max, sum::text FROM edges('g', summary => true, \"column\" => 'post')"
    assert store.query(sql).rows() == [(row[2], str(row[4])) for row in expected]
    for sign in (1, -1):
        leaders = [sorted(s.items(), key=lambda item: (sign * item[1], item[0])) for s in states]
        found = g.edges().top(3, "post", lowest=sign > 0)["src", "post"].rows()
        assert found == [item for items in leaders for item in items[:3]]


def test_a_change_in_the_last_digit_is_a_change(anywhere):
    g = anywhere.create("g")
    for post in (BIG, BIG + 1):
        g.commit([(1, 2, 1, {"post": post}), *((n, 0, 1, {"post": BIG}) for n in range(3, 13))])
    edges = g.edges()
    for table in (g.history(1, 2), edges.trajectory(1), edges.changes().filter(src=1)):
        assert table["post"].to_list() == [BIG, BIG + 1]
    assert g.diff(1, 2)["change"].to_list() == ["changed"]
    assert edges.summary("post")["sum"].to_list() == [11 * BIG, 11 * BIG + 1]


def test_long_whole_distances_are_told_apart(store):
    g, far = store.create("g"), 10**13
    g.commit([(0, 1, far + 1), (0, 2, far), (1, 3, 1), (2, 3, 3)])
    g.commit([(0, 2, far + 2), (2, 3, 5)])
    assert g.sssp(0).movers().filter(vertex=2)["rank", "previous_rank"].rows() == [(1, 3)]
    g.commit([(0, 3, far + 1)])
    assert g.sssp(0).route_changes(3)["path"].to_list() == [[0, 1, 3], [0, 3]]


def test_programs_do_not_round_integers_in_silence(store):
    class Compiled(gstar.Program):
        def initial(self, vertex):
            return vertex.lookup({1: BIG})

    class Classic(gstar.ClassicProgram):
        def compute(self, vertex, messages):
            vertex.value = BIG + vertex.id if vertex.id < 3 else self.other
            vertex.vote_to_halt()

    g, program = store.create("g"), Classic()
    g.commit([(1, 2), (2, 3)])
    with pytest.raises(gstar.ProgramError, match=f"would round {BIG}"):
        g.run(Compiled()).rows()
    program.other = 0
    assert g.run(program).top(1)["vertex", "value"].rows() == [(2, BIG + 2)]
    assert g.run(program).summary()["sum"].item() == 2 * BIG + 3
    program.other = math.inf
    assert g.run(program).rows()["value"].to_list() == [BIG + 1, BIG + 2, math.inf]


def scaled(store, exponent):
    """Two clusters that grow together. A power of two leaves the weights exact."""
    rng, g = random.Random(1), store.create(f"g{exponent}")
    pairs = [(a + c, b + c) for c in (0, 6) for a in range(6) for b in range(6) if (a + b) % 5]
    g.commit([(*pair, math.ldexp(rng.randint(1, 7), exponent)) for pair in [*pairs, (0, 6)]])
    g.commit([(a, a + 6, math.ldexp(7, exponent)) for a in range(6)])
    g.commit([(20, 21, math.ldexp(7, exponent))])
    return g


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("exponent", [-1074, -600, -40, 300, 890, 1021])
def test_answers_do_not_depend_on_the_unit_of_weight(store, exponent):
    plain, g = scaled(store, 0), scaled(store, exponent)
    questions = [
        lambda g: g.hits("weight").rows(),
        lambda g: g.betweenness("weight").rows(),
        lambda g: g.communities("weight").rows(),
        lambda g: g.communities("weight").events(),
    ]
    if exponent < 1021:
        questions.append(lambda g: g.pagerank(weight="weight", tol=1e-10).rows())
        questions.append(lambda g: g.pagerank(weight="weight", iterations=3).rows())
        distances = [math.ldexp(d, exponent) for d in plain.sssp(0).rows()["distance"]]
        assert g.sssp(0).rows()["distance"].to_list() == distances
    else:
        for result in (g.pagerank(weight="weight"), g.sssp(0)):
            with pytest.raises(gstar.LimitError, match=r"The edge \(.* takes at most 1e\+2"):
                result.rows()
    for question in questions:
        assert_frame_equal(question(g), question(plain), rel_tol=1e-7, abs_tol=1e-9)
    if exponent > -1074:
        closeness = [math.ldexp(c, exponent) for c in g.closeness("weight").rows()["closeness"]]
        assert closeness == pytest.approx(plain.closeness("weight").rows()["closeness"].to_list())


def test_pagerank_takes_weights_and_shares_of_any_size_together(store):
    def scores(name, weights, share):
        g = store.create(name)
        g.commit([(a, b, weights[a] * (1 + b)) for a in range(3) for b in range(3)])
        shares = {0: share, 1: share}
        return g.pagerank(weight="weight", personalization=shares, tol=1e-10).rows()

    plain = scores("plain", [1, 1, 1], 1)
    assert_frame_equal(scores("huge", [5e-324, 1, 1e269], 1e308), plain)
    assert_frame_equal(scores("tiny", [1e269, 1e-310, 1], 5e-324), plain)


@pytest.mark.parametrize("weight", [math.inf, -math.inf, math.nan])
def test_a_weight_that_is_not_finite_is_refused(store, weight):
    g = store.create("g")
    g.commit([(1, 2, 1, {"cost": weight}), (2, 3, 1, {"cost": 0.5})])
    for name in ("pagerank", "hits", "betweenness", "closeness", "communities", "sssp"):
        with pytest.raises(gstar.InputError, match=r"\(1, 2\) in G1 has no finite cost"):
            getattr(g, name)(*[1] * (name == "sssp"), weight="cost").rows()


def test_weights_are_not_summed_to_infinity(store):
    rows = pl.DataFrame({"src": 1, "dst": 2, "time": [0, 1], "weight": 1e308})
    with pytest.raises(gstar.LimitError, match="add up to more than"):
        store.load("summed", rows, every=1, combine="sum")
    assert not store.graphs()
    store.load("g", rows, every=1, window=1)
    with pytest.raises(gstar.LimitError, match="add up to more than"):
        store["g"].rolling(2, combine="sum").edges().rows()
    assert store["g"].rolling(2, combine="max").edges().rows()["weight"].to_list() == [1e308] * 2
