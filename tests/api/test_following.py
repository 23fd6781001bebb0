"""A listener's accumulated rows equal a fresh query's, whatever is written between its looks."""

import shutil
import signal
import subprocess
import sys

import msgspec
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import gstar
from gstar.operations.outcomes import Stats
from gstar.operations.requests import Request, Step
from gstar.storage import journal
from gstar.storage.graph import StoredGraph
from tests.support.writer import Writer, patience

QUESTIONS = {
    "edges": (lambda g: g.edges(), "rows"),
    "vertices": (lambda g: g.vertices(), "rows"),
    "degrees": (lambda g: g.degrees(), "top"),
    "movers": (lambda g: g.degrees(), "movers"),
    "last": (lambda g: g["last"].edges(), "rows"),
    "from G2": (lambda g: g["G2.."].edges(), "summary"),
    "layers": (lambda g: g.layers("x").edges(), "rows"),
    "where": (lambda g: g.where(edges="type = 'y'").vertices(), "rows"),
    "cut": (lambda g: g.cut(every=7, window=14).edges(), "rows"),
    "cut as dates": (lambda g: g.cut(every="7s", time_unit="s").edges(), "rows"),
    "cut where": (lambda g: g.cut(where="weight > 1").vertices(), "rows"),
    "between": (lambda g: g.between(110, None).edges(), "rows"),
    "rolling": (lambda g: g.rolling(2, combine="count").edges(), "rows"),
    "sparse rolling": (lambda g: g.rolling(1, every=3).edges(), "rows"),
    "last of rolling": (lambda g: g.cut(every=5).rolling(3, every=2)["last"].edges(), "rows"),
    "rolling of last": (lambda g: g["last"].expanding().edges(), "rows"),
    "changes": (lambda g: g.edges(), "changes"),
    "events": (lambda g: g["last"].events(), "rows"),
}


class Listener:
    """Looks without waiting, so that a change that it is not told of shows as a wrong answer."""

    def __init__(self, store, result, reduction):
        self.backend, self.after, self.held = store.backend, None, None
        self.request = msgspec.structs.replace(result._request, reduction=Step(reduction))

    def answer(self):
        more = True
        while more:
            with self.backend.look(self.request, self.after, Stats()) as (look, tables):
                rows, notice = list(tables), look.notice
            self.after, more = look.id, notice and notice.more
            if notice and not notice.whole:
                gone = pl.col("snapshot").is_in(notice.snapshots + notice.dropped)
                rows = [
                    pl.concat([self.held.filter(~gone), *rows]).sort(
                        "snapshot", maintain_order=True
                    )
                ]
            self.held = pl.concat(rows) if notice else self.held
        return self.held


@pytest.mark.parametrize("seed", range(4))
def test_a_listener_holds_what_a_fresh_query_gives(seed, store, monkeypatch):
    monkeypatch.setattr("gstar.query.following.TABLE_ROWS", 40)
    monkeypatch.setattr(journal, "ENTRIES", 4)
    options = [
        {"every": 10, "window": 10, "combine": "max", "event_id": "id"},
        {"every": 10, "combine": "sum", "event_id": "id"},
        {"every": 10, "window": 20},
        {},
    ][seed % 4]
    writer = Writer(store, seed, **options)
    listeners, compared = {}, 0
    for _ in range(16):
        for name, (ask, reduction) in QUESTIONS.items():
            if writer.random.random() < 0.45:
                continue
            try:
                result = ask(store["g"])
                fresh = pl.concat(result.batches(reduction))
            except (gstar.InputError, gstar.NotFoundError):
                continue
            listener = listeners.setdefault(name, Listener(store, result, reduction))
            assert listener.answer().equals(fresh), name
            compared += 1
        writer.write()
    assert compared > 60


def timed(store, *times, **options):
    rows = pl.DataFrame({"src": "a", "dst": [f"v{time}" for time in times], "time": times})
    return store.load("g", rows, **options)


def told(feed):
    rows = next(feed)["snapshot", "dst"].rows()
    return feed.notice.whole, feed.notice.snapshots, feed.notice.dropped, rows


def test_only_what_changed_is_sent(anywhere):
    g = timed(anywhere, 1, 11, 21, every=10, window=10)
    with patience(), g.edges().follow() as feed:
        assert told(feed) == (True, [1, 2, 3], [], [(1, "v1"), (2, "v11"), (3, "v21")])
        timed(anywhere, 31)
        assert told(feed) == (False, [4], [], [(4, "v31")])
        anywhere.create("other").commit([(1, 2)])
        timed(anywhere, 12)
        assert told(feed) == (False, [2], [], [(2, "v11"), (2, "v12")])
        g.retract("time = 21")
        assert told(feed) == (False, [3], [], [])
        g.drop_snapshots(1)
        assert told(feed) == (False, [], [1], [])
        after = feed.notice.id
        anywhere.drop("g")
        with pytest.raises(gstar.NotFoundError, match="no graph 'g'"):
            next(feed)
    by_name = Request("g", question=Step("edges"))  # as the command line asks
    again = timed(anywhere, 1, every=10)
    with pytest.raises(gstar.ConflictError, match="made again"):
        next(gstar.Result(anywhere.backend, by_name).follow(after=after))
    assert told(again.edges().follow(after=after))[0]


def test_last_moves_on_and_long_answers_come_in_parts(store, monkeypatch):
    monkeypatch.setattr("gstar.query.following.TABLE_ROWS", 2)
    g = timed(store, 1, 11, 21, every=10, window=10)
    last, every = g["last"].edges().follow(), g.edges().follow()
    with patience():
        assert told(last) == (True, [3], [], [(3, "v21")])
        assert told(every)[:2] == (True, [1, 2]) and every.notice.more
        answers = g.edges().follow().answers()
        assert_frame_equal(next(answers), g.edges().rows())
        timed(store, 2, 31)
        store.compact()  # no feed holds the store between two tables
        assert told(last) == (False, [4], [3], [(4, "v31")])
        assert [told(every)[1] for _ in range(2)] == [[3, 4], [1]]
        assert_frame_equal(next(answers), store["g"].edges().rows())


def test_a_whole_span_question_comes_whole(anywhere):
    g = timed(anywhere, 1, 11, every=10)
    with patience(), g.earliest_arrival("a").follow() as feed:
        assert next(feed).height == 2
        timed(anywhere, 3)
        assert next(feed).height == 3 and feed.notice.whole


def test_bad_arguments(anywhere):
    result = timed(anywhere, 1, every=10).degrees()
    with pytest.raises(gstar.InputError, match="k of top"):
        result.follow("top", k=0)
    for after in ("nonsense", "é\n", 7):
        with pytest.raises(gstar.InputError, match="not the id of a notice"):
            next(result.follow(after=after))


def test_a_restored_backup_is_not_taken_for_the_store_that_was_seen(tmp_path):
    with gstar.open(tmp_path / "s") as store:
        timed(store, 1, 11, every=10, window=10)
        store.backup(tmp_path / "backup")
        feed = timed(store, 2).edges().follow()
        next(feed)
    shutil.rmtree(tmp_path / "s")
    with gstar.open(tmp_path / "backup") as store, patience():
        timed(store, 12)
        assert told(timed(store, 13).edges().follow(after=feed.notice.id))[0]


def test_the_journal_stays_short_and_reaches_far(store):
    g = timed(store, 1, 11, every=100, window=100)
    timed(store, 100)
    feed = g.edges().follow()
    for time in range(101, 101 + 3 * journal.ENTRIES):
        if time == 120:
            next(feed)
        timed(store, time)
    with store.backend.reading() as reading:
        assert len(StoredGraph(reading, "g").manifest.journal) == journal.ENTRIES
    assert told(feed)[:2] == (False, [2])


def test_waiting_can_be_cancelled(anywhere):
    with timed(anywhere, 1, every=10).edges().follow() as feed:
        next(feed)
        with patience(0.2), pytest.raises(gstar.CancelledError):
            next(feed)


@pytest.mark.parametrize("format", ["csv", "file"])
def test_the_command_follows_another_process_until_interrupted(format, store, tmp_path):
    timed(store, 1, every=10, window=10)
    file = tmp_path / "out.parquet"
    command = [sys.executable, "-m", "gstar", "edges", store.backend.place, "g", "--follow"]
    command += ["-o", file] * (format == "file")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as process:
        try:
            assert process.stderr.readline().startswith(("Table 1: the whole answer.", "Wrote"))
            timed(store, 11)
            assert process.stderr.readline().startswith(("Table 2: the rows of <G2>.", "Wrote"))
            if format == "file":
                assert_frame_equal(pl.read_parquet(file), store["g"].edges().rows())
            else:
                assert [process.stdout.readline() for _ in range(3)] == [
                    "table,snapshot,src,dst,weight,start,end\n",
                    "1,1,a,v1,1.0,0,10\n",
                    "2,2,a,v11,1.0,10,20\n",
                ]
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60) == ("", "") and process.returncode == 0
        finally:
            process.kill()
