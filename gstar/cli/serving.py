"""The command that starts the server."""

from pathlib import Path
from typing import Annotated, Any

import typer

import gstar
from gstar.cli.loading import GroupSize, SegmentBytes
from gstar.cli.terminal import Threads

Port = Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")]
Workers = Annotated[int | None, typer.Option(help="Spread the store over this many workers.")]
Replicas = Annotated[int | None, typer.Option(help="Copies of each segment.")]
Layout = Annotated[
    str | None, typer.Option(help="narrow, wide, or one for each replica: narrow,wide.")
]
RayAddress = Annotated[
    str | None, typer.Option(help="Join this Ray cluster instead of starting one.")
]


def register(app: typer.Typer) -> None:
    app.command()(serve)


def serve(
    store: Annotated[
        str, typer.Argument(metavar="STORE", help="A store's folder; created if absent.")
    ],
    port: Port = 8750,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    tls_cert: Annotated[
        Path | None, typer.Option(exists=True, help="A PEM certificate, for HTTPS.")
    ] = None,
    tls_key: Annotated[Path | None, typer.Option(exists=True, help="Its private key.")] = None,
    browser: Annotated[bool, typer.Option("--open", help="Open Studio in a browser.")] = False,
    workers: Workers = None,
    replicas: Replicas = None,
    layout: Layout = None,
    ray_address: RayAddress = None,
    segment_bytes: SegmentBytes = None,
    group_size: GroupSize = None,
    threads: Threads = None,
) -> None:
    """Serve a store over HTTP, with Studio, its web page."""
    from gstar_server import running

    sizes: dict[str, Any] = {
        "segment_bytes": segment_bytes,
        "group_size": group_size,
        "threads": threads,
    }
    with gstar.open(
        store, workers=workers, replicas=replicas, layout=layout, ray_address=ray_address, **sizes
    ) as opened:
        running.serve(opened, host, port, tls_cert, tls_key, browser)
