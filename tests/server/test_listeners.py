"""Server-sent events, from a real server."""

import socket

import polars as pl
from httpx_sse import connect_sse

import gstar
from gstar import demo
from tests.support.servers import READ_TOKEN, TOKEN, Server, until
from tests.support.writer import Writer, patience


def named(source):
    return (event for event in source.iter_sse() if event.data)


def test_events_resume_from_an_id_and_end_with_an_error(server):
    path = "/graphs/heard/follow/degrees?snapshots=last&top=1"
    with server.client() as store, server.http(READ_TOKEN) as http:
        g = store.create("heard")
        g.commit([("a\n\u2028", "b")])
        with connect_sse(http, "GET", path) as source:
            first = next(named(source))
        assert first.event == "rows" and first.json()["rows"] == [[1, "a\n\u2028", 1, 0, 1, 1]]
        g.commit([("b", "c")])
        with connect_sse(http, "GET", path, headers={"Last-Event-ID": first.id}) as source:
            events = named(source)
            second = next(events).json()
            assert (second["whole"], second["snapshots"], second["dropped"]) == (False, [2], [1])
            assert http.get(path, headers={"Last-Event-ID": "x"}).status_code == 422
            store.drop("heard")
            (last,) = events
        assert last.event == "error" and last.json()["error"]["code"] == "not_found"
        assert http.get(path).status_code == 404
        assert http.get("/graphs/heard/follow/nothing").status_code == 404
    with server.http(None) as http:
        assert http.get(f"{path}&token={TOKEN}").status_code == 401


def test_a_client_misses_nothing_across_a_restart(tmp_path):
    server = Server(tmp_path / "s.gstar")
    with server, gstar.open(server.store) as local, server.client() as remote, patience():
        writer = Writer(local, 1, every=10, window=20, event_id="id")
        answers = remote["g"].edges().follow().answers()
        held = next(answers)
        for turn in range(8):
            if turn == 4:
                server.kill()
            for _ in range(3):
                writer.write()
            if turn == 4:
                server.start()
            while not held.equals(local["g"].edges().rows()):
                held = next(answers)


def test_stalled_listeners_hold_no_query_are_limited_and_do_not_delay_a_stop(tmp_path):
    with gstar.open(tmp_path / "s.gstar") as store:
        demo.toy(store)
        ends = pl.int_range(300_000, eager=True)
        store.create("big").commit(pl.DataFrame({"src": ends * 10**12, "dst": ends * 10**12 + 1}))
    with Server(tmp_path / "s.gstar", limits={"LISTENERS": 2}) as server, server.http() as http:

        def listen(graph):
            connection = socket.socket()
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            connection.connect(("127.0.0.1", int(server.port)))
            connection.sendall(
                f"GET /graphs/{graph}/follow/edges HTTP/1.1\r\nHost: x\r\n"
                f"Authorization: Bearer {TOKEN}\r\n\r\n".encode()
            )
            return connection, int(connection.recv(12)[9:])

        def admitted():
            connection, status = listen("toy")
            return connection if status == 200 else connection.close()

        stalled, status = listen("big")
        with stalled:
            with admitted():
                assert status == 200 and admitted() is None
                until(lambda: "gstar_queries 0.0" in http.get("/metrics").text)
            with until(admitted):  # in the place of the one that vanished
                server.process.terminate()
                assert server.process.wait(25) == 0  # it would give other requests 30 s
