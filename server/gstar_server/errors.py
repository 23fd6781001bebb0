"""Every failure has one shape: {"error": {"code", "message", "place"}}."""

import logging
from typing import Any

import msgspec
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from gstar import GStarError, QueryError
from gstar.formats import wire

STATUSES = {
    "unauthorized": 401,
    "forbidden": 403,
    "not_found": 404,
    "method": 405,
    "not_acceptable": 406,
    "timeout": 408,
    "conflict": 409,
    "cancelled": 409,
    "limit": 413,
    "media_type": 415,
    "busy": 429,
    **dict.fromkeys(("input", "query", "program", "convergence"), 422),
    "internal": 500,
    "damage": 500,
    "unavailable": 503,
    "store": 507,
}
_HEADERS = {
    "unauthorized": {"WWW-Authenticate": "Bearer"},
    "timeout": {"Connection": "close"},
    "busy": {"Retry-After": "1"},
}


class RefusalError(GStarError):
    """A failure that only HTTP has."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class Problem(msgspec.Struct):
    code: str
    message: str
    place: dict[str, Any]
    """The route's path, and a field or a line and column where known."""


class Failure(msgspec.Struct):
    error: Problem


def problem(error: BaseException, path: str) -> Problem:
    place: dict[str, Any] = {"path": path}
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        place["field"] = field = str(first["loc"][-1])
        return Problem(
            "input", f"{field} cannot be {first.get('input')!r:.80}: {first['msg']}.", place
        )
    if isinstance(error, HTTPException):
        code = {404: "not_found", 405: "method"}.get(error.status_code, "input")
        return Problem(code, f"{error.detail.rstrip('.')}. /openapi.json lists the routes.", place)
    if isinstance(error, ClientDisconnect):
        return Problem("cancelled", "The client went away.", place)
    if isinstance(error, QueryError) and error.line:
        place |= {"line": error.line, "column": error.column}
    if isinstance(error, GStarError):
        return Problem(
            error.code if isinstance(error, RefusalError) else wire.code_of(error),
            str(error),
            place,
        )
    logging.getLogger("gstar").error("%s failed", path, exc_info=error)
    return Problem("internal", "The server failed; its log has the details.", place)


def response(error: BaseException, path: str) -> Response:
    found = problem(error, path)
    headers = _HEADERS.get(found.code)
    body = msgspec.json.encode(Failure(found))
    return Response(
        body, STATUSES[found.code], headers or getattr(error, "headers", None), "application/json"
    )


async def handler(request: Request, error: Exception) -> Response:
    return response(error, request.url.path)
