"""Middleware that takes the feed's requests straight to the functions that answer them."""

from collections.abc import Awaitable, Callable, Iterable
from typing import NamedTuple

from starlette.types import ASGIApp, Receive, Scope, Send

from service.http.bodies import MAX_BODY_BYTES
from service.http.reading import JSON, cut_short
from service.refusals import Refusal

_JSON_TYPE = b"content-type", JSON.encode()


class Lane(NamedTuple):
    path: str
    answer: Callable[[bytes], Awaitable[bytes]]
    """From JSON to JSON. It may raise a Refusal."""


class Express:
    """FastAPI's middleware and routing cost as much as a decision, and a plain POST needs neither.

    Any other request goes the long way, to a route that calls the same function.
    """

    def __init__(self, app: ASGIApp, lanes: Iterable[Lane]) -> None:
        self._app = app
        self._lanes = {lane.path: lane for lane in lanes}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        lane = self._lanes.get(scope["path"]) if scope.get("method") == "POST" else None
        if not lane or not _is_plain(dict(scope["headers"])):
            await self._app(scope, receive, send)
            return
        scope["route"] = lane
        try:
            parts = [await receive()]
            while parts[-1].get("more_body"):
                parts.append(await receive())
            if parts[-1]["type"] != "http.request":
                raise cut_short()
            answer = await lane.answer(b"".join([part.get("body", b"") for part in parts]))
        except Refusal as refusal:
            await refusal.response()(scope, receive, send)
            return
        headers = [_JSON_TYPE, (b"content-length", b"%d" % len(answer))]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": answer})


def _is_plain(headers: dict[bytes, bytes]) -> bool:
    """JSON of a declared length within the limit. The server holds a request to that length."""
    length = headers.get(b"content-length", b"")
    fits = length.isdigit() and len(length) < 10 and int(length) <= MAX_BODY_BYTES
    return fits and headers.get(b"content-type", b"").partition(b";")[0] == _JSON_TYPE[1]
