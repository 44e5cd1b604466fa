"""Gives a browser a page that helps, where a mistyped address would get it an error in JSON."""

from urllib.parse import urlencode

from fastapi import Response
from fastapi.responses import RedirectResponse
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from service.console.pages import start_page

PAGE_NAMES = {"console": "console", "docs": "docs", "driver": "driver", "drivers": "driver"}
API_PATHS = ("/v1/", "/metrics")
NO_KEY, WRONG_ROLE, NOT_FOUND = 401, 403, 404


class WrongAddressMiddleware:
    """It goes round the check of keys, which refuses any path that it does not know."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "GET" or "text/html" not in Headers(scope=scope).get(
            "accept", ""
        ):
            await self._app(scope, receive, send)
            return
        lost = False

        async def send_unless_lost(message: Message) -> None:
            nonlocal lost
            if message["type"] == "http.response.start":
                lost = _is_lost(scope, message["status"])
            if not lost:
                await send(message)

        await self._app(scope, receive, send_unless_lost)
        if lost:
            await _way_back(scope)(scope, receive, send)


def _is_lost(scope: Scope, status: int) -> bool:
    if scope["path"].startswith(API_PATHS):
        return status == NOT_FOUND and "route" not in scope
    return status in (NO_KEY, WRONG_ROLE, NOT_FOUND)


def _way_back(scope: Scope) -> Response:
    """`/Driver/` and `/driver/1234` lead where they were meant to."""
    root = "./" + "../" * (scope["raw_path"].count(b"/") - 1)
    first, _, rest = scope["path"].strip("/ ").partition("/")
    name, query = PAGE_NAMES.get(first.casefold()), scope["query_string"].decode("latin-1")
    if name == "driver" and rest:
        query = "&".join(filter(None, [urlencode({"vehicle": rest}), query]))
    elif name is None or rest:
        return start_page(root=root, lost=True)
    return RedirectResponse(root + name + (f"?{query}" if query else ""))
