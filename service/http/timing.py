"""Middleware that times every request."""

from time import perf_counter

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from service.monitoring.metrics import Metrics


class Timed:
    """Plain ASGI, because Starlette's `BaseHTTPMiddleware` costs more than a decision does."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app = app
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        code = 500

        async def note_code(message: Message) -> None:
            nonlocal code
            if message["type"] == "http.response.start":
                code = message["status"]
            await send(message)

        started = perf_counter()
        try:
            await self._app(scope, receive, note_code)
        finally:
            # The route's own pattern: a caller's path would make a new series each time.
            path = getattr(scope.get("route"), "path", "other")
            self._metrics.count_request(path, code, perf_counter() - started)
