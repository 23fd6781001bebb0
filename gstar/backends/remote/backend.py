"""The backend for a URL."""

import dataclasses
import io
import re
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, ClassVar
from urllib.parse import quote

import msgspec
import polars as pl

from gstar.backends.protocol import NoticeStream, Preview, TableStream
from gstar.backends.remote.conditions import as_sql
from gstar.backends.remote.connection import Connection, Value, encoded
from gstar.backends.remote.listening import notices
from gstar.errors import InputError, NotFoundError, ProgramError
from gstar.formats import inputs, wire
from gstar.model.updates import Updates, as_frame
from gstar.operations.loading import LoadOptions
from gstar.operations.outcomes import Commit, GraphInfo, Removed, Staged, Stats
from gstar.operations.reports import LoadReport
from gstar.operations.requests import Request, Step

_NOTICE_ID = re.compile(r"[A-Za-z0-9_=-]+")


def _graph(name: str) -> str:
    if not isinstance(name, str) or not name.strip(".") or "/" in name:
        raise NotFoundError(
            f"No graph can be called {name!r}. Use letters, digits, spaces and _ . + -."
        )
    return f"/graphs/{quote(name, safe='')}"


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _sendable(request: Request) -> Request:
    if "program" in request.question.arguments:
        raise ProgramError(
            "A server never runs Python from a client. Open the store by its path to run a program."
        )
    views = tuple(
        Step(view.name, {name: as_sql(value) for name, value in view.arguments.items()})
        for view in request.views
    )
    return msgspec.structs.replace(request, views=views)


class RemoteBackend:
    runs_python: ClassVar[bool] = False

    def __init__(self, url: str, token: str | None) -> None:
        self._server = Connection(url, token)
        self.place = self._server.url

    def graphs(self) -> list[str]:
        return [
            one["name"] for one in self._server.json("GET", "/graphs", dict[str, Any])["graphs"]
        ]

    def describe(self, name: str) -> GraphInfo:
        return self._server.json("GET", _graph(name), GraphInfo)

    def tables(self, request: Request, stats: Stats) -> TableStream:
        return self._server.tables("POST", "/ask", _sendable(request), stats)

    def follow(self, request: Request, after: str | None) -> NoticeStream:
        if after is not None and not (isinstance(after, str) and _NOTICE_ID.fullmatch(after)):
            raise InputError(f"{after!r:.60} is not the id of a notice. Leave it out.")
        return notices(self._server, encoded(_sendable(request)), after)

    def sql(self, text: str, params: Any, seconds: float | None) -> TableStream:
        return self._server.tables(
            "POST", "/query", _given(sql=text, params=params, timeout=seconds), seconds=seconds
        )

    def create(
        self, name: str, directed: bool, seal_updates: int | None, seal_seconds: float | None
    ) -> GraphInfo:
        body = _given(
            name=name, directed=directed, seal_updates=seal_updates, seal_seconds=seal_seconds
        )
        return self._server.json("POST", "/graphs", GraphInfo, content=encoded(body))

    def commit(self, graph: str, updates: Updates, name: str | None, parent: str | None) -> Commit:
        if not isinstance(name, str | None):
            raise InputError(f"A snapshot cannot be called {name!r}. Use text.")
        query = _given(name=name, parent=parent, clear=updates.clear)
        content = wire.pack_tables(updates.tables())
        return self._server.json(
            "POST", f"{_graph(graph)}/snapshots", Commit, wire.ARROW, content=content, params=query
        )

    def stage(self, graph: str, batches: Sequence[Updates]) -> Staged:
        (updates,) = batches
        content = wire.pack_tables(updates.tables())
        return self._server.json(
            "POST", f"{_graph(graph)}/updates", Staged, wire.ARROW, content=content
        )

    def _upload(
        self, name: str, source: Any, options: LoadOptions, answer: type[Value], dry_run: bool
    ) -> Value:
        query = _given(
            **{f.name: getattr(options, f.name) for f in dataclasses.fields(options)},
            dry_run=dry_run,
        )
        query = {
            n: ",".join(v) if isinstance(v, list | tuple) and n != "vertices" else v
            for n, v in query.items()
        }
        with ExitStack() as stack:
            files = _parts("file", source, stack)
            files += _parts("vertices", query.pop("vertices"), stack) if "vertices" in query else []
            return self._server.json(
                "POST", f"{_graph(name)}/load", answer, files=files, params=query
            )

    def load(self, name: str, source: Any, options: LoadOptions) -> LoadReport:
        return self._upload(name, source, options, LoadReport, False)

    def preview(self, name: str, source: Any, options: LoadOptions) -> Preview:
        answer = self._upload(name, source, options, dict[str, Any], True)
        tables = dict(wire.unpack_tables(msgspec.convert(answer["arrow"], bytes)))
        return Preview(
            tables["rows"], tables["snapshots"], msgspec.convert(answer["report"], LoadReport)
        )

    def save(self, request: Request, name: str) -> GraphInfo:
        body = encoded({"name": name, "view": _sendable(request)})
        return self._server.json("POST", "/save", GraphInfo, content=body)

    def drop(self, name: str, snapshots: str | None) -> GraphInfo:
        path = _graph(name) + ("" if snapshots is None else "/snapshots")
        return self._server.json("DELETE", path, GraphInfo, params=_given(snapshots=snapshots))

    def retract(self, name: str, where: Any, dry_run: bool) -> Removed:
        body = encoded({"where": as_sql(where), "dry_run": bool(dry_run)})
        return self._server.json("POST", f"{_graph(name)}/retract", Removed, content=body)

    def erase(self, name: str, vertices: Sequence[int | str], dry_run: bool) -> Removed:
        body = encoded({"vertices": vertices, "dry_run": bool(dry_run)})
        return self._server.json("POST", f"{_graph(name)}/erase", Removed, content=body)

    def info(self) -> pl.DataFrame:
        return pl.concat(self._server.tables("GET", "/info"))

    def verify(self) -> pl.DataFrame:
        return pl.concat(self._server.tables("GET", "/verify"))

    def backup(self, target: Path) -> None:
        raise InputError(
            "A server writes no path that a client names. Run `gstar backup` on its machine."
        )

    def compact(self) -> tuple[int, int]:
        raise InputError(
            "A store cannot be compacted while it is served. Stop the server, and name its folder."
        )

    def cluster(self, action: str, arguments: dict[str, Any]) -> pl.DataFrame:
        body = _given(**arguments)
        reads = action in ("workers", "placement", "patterns") and not body
        return pl.concat(
            self._server.tables(
                "GET" if reads else "POST", f"/cluster/{action}", None if reads else body
            )
        )

    def close(self) -> None:
        self._server.close()


def _parts(field: str, source: Any, stack: ExitStack) -> list[Any]:
    if (frame := as_frame(source)) is not None:
        return [(f"{field}_table", ("table", io.BytesIO(wire.pack_tables({field: frame}))))]
    files = inputs.files_of(inputs.named_files(source), stack)[0]
    edge_files = [file.path for file in files if file.path.suffix == ".e"]
    lists = (path.with_suffix(end) for path in edge_files for end in (".v", ".properties"))
    files += [
        inputs.Upload(str(path), path)
        for path in lists
        if path.is_file() and path not in [f.path for f in files]
    ]
    if not files:
        raise InputError(f"There is no file of edges in {source}.")
    return [(field, (file.name, stack.enter_context(file.path.open("rb")))) for file in files]
