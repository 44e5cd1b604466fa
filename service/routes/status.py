"""What operators and their monitors call."""

from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from service.desk import Desk
from service.http.keys import Role


def served(desk: Desk) -> dict[str, Any]:
    live = desk.live
    return live.policy.describe() | {
        "model": live.policy.label,
        "network": live.network.name,
        "timezone": live.network.timezone,
        "clock": desk.clock,
    }


def status_router(desk: Desk) -> APIRouter:
    router = APIRouter(tags=["status"])

    @router.get("/v1/model")
    async def model() -> dict[str, Any]:
        """The model in use, and the network and clock that it is served with."""
        return served(desk)

    @router.get("/v1/access")
    async def access(request: Request) -> dict[str, Role | None]:
        """The role of the caller's key. Null where the service has no keys."""
        return {"role": key.role if (key := request.scope["key"]) else None}

    @router.get("/healthz")
    async def health() -> dict[str, str]:
        """The process is alive."""
        return {"status": "ok"}

    @router.get("/readyz")
    async def readiness() -> dict[str, str | list[str]]:
        """The network and the model are loaded, and the journal works."""
        desk.view(None)
        return {"status": "ready", "warnings": desk.warnings()}

    @router.get("/metrics", response_class=PlainTextResponse)
    async def metrics() -> Response:
        """Prometheus metrics."""
        return Response(generate_latest(desk.metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return router
