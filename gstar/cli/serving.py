"""The command that starts the server."""

from pathlib import Path
from typing import Annotated, Any

import typer

import gstar
from gstar.cli import precompiling

Port = Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")]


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
    workers: int | None = None,
    replicas: int | None = None,
    layout: str | None = None,
    ray_address: str | None = None,
    segment_bytes: int | None = None,
    group_size: int | None = None,
    threads: int | None = None,
    cache_bytes: int | None = None,
) -> None:
    """Serve a store over HTTP, with Studio, its web page."""
    from gstar_server import running

    settings: dict[str, Any] = {
        "workers": workers,
        "replicas": replicas,
        "layout": layout,
        "ray_address": ray_address,
        "segment_bytes": segment_bytes,
        "group_size": group_size,
        "threads": threads,
        "cache_bytes": cache_bytes,
    }
    with gstar.open(store, **settings) as opened, precompiling.in_background():
        running.serve(opened, host, port, tls_cert, tls_key, browser)
