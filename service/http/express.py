"""Middleware that takes the feed's requests straight to their routes."""

from fastapi import APIRouter, Request
from fastapi.routing import APIRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from service.refusals import Refusal


class Express:
    """FastAPI's routing and dependencies cost as much as a decision, and these routes need neither.

    Each must be a POST that takes the request and gives a response.
    """

    def __init__(self, app: ASGIApp, router: APIRouter) -> None:
        self._app = app
        self._routes = {route.path: route for route in router.routes if isinstance(route, APIRoute)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST" or not (route := self._routes.get(scope["path"])):
            await self._app(scope, receive, send)
            return
        scope["route"] = route
        try:
            response = await route.endpoint(Request(scope, receive))
        except Refusal as refusal:
            response = refusal.response()
        await response(scope, receive, send)
