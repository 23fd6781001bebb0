"""Sends a stream of events to a server, each counted once however often the network fails.

    python examples/producer.py http://127.0.0.1:8750 clicks < events.ndjson

It needs only the standard library, and the token in GSTAR_TOKEN. Each line of the input is one
event, such as {"src": "ann", "dst": "home", "time": "2024-05-01T09:30:00Z"}.
"""

import json
import os
import sys
import time
import uuid
from collections.abc import Iterable
from http.client import HTTPException
from itertools import islice
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import Request, urlopen

BATCH_EVENTS = 1000
PAUSES = (0.1, 0.5, 2, 5, 15)
"""The seconds before each retry."""
PASSING = (408, 429, 502, 503, 504)


def send(url: str, lines: list[bytes]) -> Any:
    """Every attempt has the same key, so the batch is stored once even if an answer is lost."""
    headers = {
        "Authorization": f"Bearer {os.environ['GSTAR_TOKEN']}",
        "Content-Type": "application/x-ndjson",
        "Idempotency-Key": uuid.uuid4().hex,
    }
    for pause in (0, *PAUSES):
        time.sleep(pause)
        try:
            with urlopen(Request(url, b"".join(lines), headers), timeout=60) as response:
                return json.load(response)
        except HTTPError as refusal:
            if refusal.code not in PASSING:
                sys.exit(json.load(refusal)["error"]["message"])
        except (OSError, HTTPException):
            continue
    sys.exit(f"{url} does not answer.")


def produce(server: str, graph: str, lines: Iterable[bytes]) -> None:
    """The first batch creates the graph: hourly snapshots that count the last day's events."""
    url = f"{server}/graphs/{quote(graph, safe='')}/events?every=1h&window=1d&combine=count"
    lines = iter(lines)
    while batch := list(islice(lines, BATCH_EVENTS)):
        report = send(url, batch)
        print(f"{report['rows']} events stored; the newest snapshot is G{report['head']}")


if __name__ == "__main__":
    produce(sys.argv[1], sys.argv[2], sys.stdin.buffer)
