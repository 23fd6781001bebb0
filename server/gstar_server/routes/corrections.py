"""Taking events, or a vertex, out of a graph's history."""

import msgspec
from fastapi import APIRouter, Request, Response

from gstar.model.ids import canonical
from gstar.operations.outcomes import Removed
from gstar_server import bodies
from gstar_server.description import ONCE, route
from gstar_server.service import service_of

router = APIRouter(tags=["graphs"])


class Retraction(msgspec.Struct, forbid_unknown_fields=True):
    """`where` is a condition on the columns of the events, as SQL text."""

    where: str
    dry_run: bool = False


class Erasure(msgspec.Struct, forbid_unknown_fields=True):
    vertices: list[int | str]
    dry_run: bool = False


@router.post("/graphs/{g}/retract", **route(Removed, Retraction, 200, [ONCE]))
async def retract(g: str, request: Request) -> Response:
    """Delete the events that meet a condition, and revise their snapshots."""
    service = service_of(request)
    bodies.refuse_parameters(request)
    content = await bodies.read(request)
    asked = bodies.decoded(content, Retraction)
    once = bodies.once(request, content)
    with service.writing():
        return await service.call(
            lambda: service.backend.retract(g, asked.where, asked.dry_run, once)
        )


@router.post("/graphs/{g}/erase", **route(Removed, Erasure, 200, [ONCE]))
async def erase(g: str, request: Request) -> Response:
    """Remove vertices from every snapshot. The server forgets its jobs, which may name them."""
    service = service_of(request)
    bodies.refuse_parameters(request)
    content = await bodies.read(request)
    asked = bodies.decoded(content, Erasure)
    once = bodies.once(request, content)

    def work() -> Removed:
        vertices = [canonical(vertex) for vertex in asked.vertices]
        removed = service.backend.erase(g, vertices, asked.dry_run, once)
        if not asked.dry_run:
            service.work.forget_kept()
        return removed

    with service.writing():
        return await service.call(work)
