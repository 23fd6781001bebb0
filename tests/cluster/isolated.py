"""Cluster checks that run in namespaces of their own, where only loopback exists."""

import fcntl
import os
import socket
import struct
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import gstar
from gstar import demo
from gstar.cluster import recovery, runtime


def local(folder):
    with gstar.open(folder / "s", workers=2, layout="wide") as store:
        assert demo.toy(store).bfs("a").summary()["max"].to_list() == [2, 2, 3]
        for table in ("tcp", "tcp6"):
            sockets = [line.split() for line in Path("/proc/net", table).read_text().splitlines()]
            assert all("0100007F:" in row[1] for row in sockets if row[3] == "0A"), sockets
        address = runtime.ray().get_runtime_context().gcs_address
        probe = (
            "from ray._raylet import GcsClient; "
            f"GcsClient(address={address!r}).internal_kv_keys(b'', None, 5)"
        )
        for token, admitted in ((os.environ["RAY_AUTH_TOKEN"], True), ("wrong", False)):
            done = subprocess.run(
                [sys.executable, "-c", probe],
                env={**os.environ, "RAY_AUTH_TOKEN": token},
                capture_output=True,
            )
            assert (done.returncode == 0) == admitted, done.stderr


def nodes(folder):
    """Three Ray nodes, each with a disk of its own."""
    with runtime.private_environment():
        from ray.cluster_utils import Cluster

        cluster, started = Cluster(), {}
        for name in "abc":
            os.environ["GSTAR_WORKER_DIR"] = str(folder / name)
            options = {
                **runtime.NODE_OPTIONS,
                "object_store_memory": 100 << 20,
                "node_ip_address": "127.0.0.1",
            }
            started[name] = cluster.add_node(
                labels={runtime.NODE_LABEL: name}, num_cpus=0, **options
            )
        with ExitStack() as stack:
            stack.callback(cluster.shutdown)
            stack.enter_context(runtime.connected(cluster.address))
            with gstar.open(
                folder / "s", workers=4, replicas=2, ray_address=cluster.address
            ) as store:
                toy = demo.toy(store)
                places = store.cluster.placement().join(store.cluster.workers(), "worker")
                assert places["part", "node"].n_unique() == places.height
                assert [len(list((folder / name).glob("*/*/data.mdb"))) for name in "abc"] == [
                    2,
                    1,
                    1,
                ]
                cluster.remove_node(started["b"])
                toy.commit([("f", "g")])
            (folder / "s" / "data.mdb").unlink()
            recovery.rebuild(folder / "s", cluster.address)
            with gstar.open(folder / "s") as store:
                assert store["toy"].bfs("a").summary()["max"].to_list() == [2, 2, 3, 4]


def running():
    states = (
        path.read_text() for path in Path("/proc").glob("[0-9]*/stat") if path.parent.name != "1"
    )
    return [state for state in states if ") Z " not in state]


if __name__ == "__main__":
    fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH14x", b"lo", 0x41))  # brings loopback up
    {"local": local, "nodes": nodes}[sys.argv[1]](Path(sys.argv[2]))
    names, counts = (line.split() for line in Path("/proc/net/snmp").read_text().splitlines()[:2])
    assert counts[names.index("OutNoRoutes")] == "0", "something tried to reach an outside address"
    deadline = time.monotonic() + 10
    while running() and time.monotonic() < deadline:
        time.sleep(0.1)
    assert not running(), running()
    print("all well")
