"""A question's answer now and after each write, as server-sent events."""

from typing import Any, Literal

from fastapi import APIRouter, Request, Response

from gstar import InputError
from gstar.formats import wire
from gstar.operations import named_options, requests
from gstar_server import bodies
from gstar_server.description import route, schema
from gstar_server.listeners import Listener
from gstar_server.routes.questions import from_url
from gstar_server.service import service_of

router = APIRouter(tags=["following"])

_PARAMETERS = (
    {
        "name": "Last-Event-ID",
        "in": "header",
        "description": "The id of the last event received. Only what has changed since is sent.",
        "schema": {"type": "string"},
    },
    {
        "name": "rows",
        "in": "query",
        "description": "How an event holds its rows.",
        "schema": schema(Literal["json", "arrow"]),
    },
)


def _described(body: Any = None) -> dict[str, Any]:
    described = route(str, body, parameters=_PARAMETERS)
    content = {wire.EVENTS: {"schema": {"type": "string"}}}
    described["openapi_extra"]["responses"]["200"]["content"] = content
    return described | {"response_class": Response}


def _listener(request: Request, asked: requests.Request) -> Response:
    if (rows := request.query_params.get("rows", "json")) not in ("json", "arrow"):
        raise InputError(f"rows cannot be {rows!r:.80}. Use json or arrow.")
    after = request.headers.get("last-event-id") or None
    return Listener(service_of(request).listeners, asked, after, rows == "arrow")


@router.get("/graphs/{g}/follow/{name}", **_described())
async def follow_named(g: str, name: str, request: Request) -> Response:
    """Follow any algorithm or table, with its arguments, views and a reduction in the URL."""
    entry = named_options.question(name.replace("-", "_"))
    options = from_url(request, entry)
    options.pop("rows", None)
    return _listener(request, named_options.request_of(g, entry.name, options))


@router.post("/follow", **_described(requests.Request))
async def follow(request: Request) -> Response:
    """Follow what `/ask` would answer."""
    return _listener(request, await bodies.document(request, requests.Request))
