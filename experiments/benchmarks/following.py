"""The time from sending events to a server until a listener holds the new answer."""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

import gstar
from experiments.benchmarks.clock import shown
from experiments.benchmarks.serving import FEED, HOUR, TOKEN, WINDOW_EVENTS, served
from gstar.formats.wire import ARROW

BATCH_EVENTS = 1000
BATCHES = 20
QUESTIONS: dict[str, Any] = {
    "degrees, top 10": lambda view: (view.degrees(), "top"),
    "BFS, summary": lambda view: (view.bfs(0), "summary"),
    "PageRank, summary": lambda view: (view.pagerank(), "summary"),
}


def figures(scale: float) -> dict[str, str]:
    """Each batch revises the newest snapshot, whose window has WINDOW_EVENTS between random pairs.

    The first batch of each question is not timed, and the last answer is checked.
    """
    random = np.random.default_rng(0)
    held = int(WINDOW_EVENTS * scale)

    def events(count: int, start: int) -> pl.DataFrame:
        src, dst = random.integers(0, held // 10, (2, count))
        src[0] = 0
        times = np.sort(random.integers(start, 24 * HOUR, count))
        return pl.DataFrame({"src": src, "dst": dst, "time": times})

    found = {}
    with (
        tempfile.TemporaryDirectory() as folder,
        served(Path(folder, "store")) as address,
        gstar.open(f"http://{address}", token=TOKEN) as remote,
        httpx.Client(base_url=f"http://{address}", timeout=None, trust_env=False) as producer,
        ThreadPoolExecutor(1) as sender,
    ):
        graph = remote.load("feed", events(held, 0), **FEED)
        headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": ARROW}

        def send(body: bytes) -> float:
            producer.post("/graphs/feed/events", content=body, headers=headers).raise_for_status()
            return time.perf_counter()

        for name, ask in QUESTIONS.items():
            result, reduction = ask(graph["last"])
            answered, received = [], []
            with result.follow(reduction) as feed:
                next(feed)
                for _ in range(BATCHES + 1):
                    body = events(BATCH_EVENTS, 23 * HOUR).write_ipc_stream(None).getvalue()
                    start = time.perf_counter()
                    sent = sender.submit(send, body)
                    table = next(feed)
                    received.append(time.perf_counter() - start)
                    answered.append(sent.result() - start)
            assert_frame_equal(table, pl.concat(result.batches(reduction)), abs_tol=1e-6)
            found[f"POST of {BATCH_EVENTS:,} events to a listener's {name}"] = (
                f"{shown(float(np.median(received[1:])))}, {shown(max(received[1:]))} at worst; "
                f"the POST alone {shown(float(np.median(answered[1:])))}"
            )
    return found
