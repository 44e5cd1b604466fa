"""What a dispatcher calls."""

from collections.abc import Awaitable, Callable
from typing import Any

from fastapi import APIRouter, Request

from service.desk import Desk
from service.http.answers import Standing
from service.http.bodies import CommandBody
from service.http.openapi import described
from service.http.reading import parse, read_json
from service.refusals import Problems
from service.routes.status import served

Reload = Callable[[str | None], Awaitable[None]]
"""Takes the name of the key that asked."""


def dispatch_router(desk: Desk, reload: Reload | None) -> APIRouter:
    router = APIRouter(tags=["dispatch"])

    @router.post("/v1/commands", **described(CommandBody))
    async def command(request: Request) -> Standing:
        """Pause or shadow routes, cancel a trip, take a vehicle out, or undo any of these."""
        body = parse(await read_json(request), CommandBody)
        return {"standing": desk.command(body.command(), body.simulation_id, _sender(request))}

    @router.get("/v1/commands", responses={404: {"model": Problems}})
    async def standing(simulation_id: str | None = None) -> Standing:
        """The commands that stand."""
        return {"standing": desk.view(simulation_id).state.commands.standing()}

    if reload:

        @router.post("/v1/reload", responses={422: {"model": Problems}})
        async def reload_files(request: Request) -> dict[str, Any]:
            """Read the network, model, limits and keys again. If one is bad, nothing changes."""
            await reload(_sender(request))
            return served(desk)

    return router


def _sender(request: Request) -> str | None:
    return key.name if (key := request.scope["key"]) else None
