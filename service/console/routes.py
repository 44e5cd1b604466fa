"""Serves the console's pages and the JSON that they read."""

from fastapi import APIRouter

from service.desk import Desk


def console_router(desk: Desk) -> APIRouter:
    router = APIRouter()

    @router.get("/v1/routes")
    async def routes() -> dict[str, list[str]]:
        """The network's routes."""
        return {"routes": [route.id for route in desk.live.network.routes]}

    return router
