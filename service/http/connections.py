"""Limits the size of a request's head, and closes connections that go silent.

uvicorn does neither with httptools. So its `http` setting is given a protocol that stands in front
of its own and sees only bytes, and a middleware tells that protocol where each request has got to.
"""

import asyncio
import time
from functools import partial
from typing import Any, cast

from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.protocols.http.auto import AutoHTTPProtocol

from service.errors import ApiError, Problem
from service.http.bodies import MAX_BODY_BYTES

MAX_HEAD_BYTES = 32 * 1024
"""Of the request line and the headers."""
MAX_CHUNKED_BYTES = 2 * MAX_BODY_BYTES
"""Of a body that declares no length, with its framing and trailers."""
SILENT_S = 75
"""Longer than an AVL system's reporting interval, and than most proxies' idle time."""
CHECKS = 15
"""In each SILENT_S."""

_TOO_LARGE = ApiError(
    431,
    Problem(
        loc=["header"],
        msg=f"the request line and headers are over the limit of {MAX_HEAD_BYTES:,} bytes",
        type="head_too_large",
    ),
    headers={"Connection": "close"},
).response()


class Connection(asyncio.Protocol):
    def __init__(self, app_state: dict[str, Any], **settings: Any) -> None:
        make: Any = AutoHTTPProtocol
        # ASGI gives each request a copy of the state, which is how the middleware finds this.
        self._http: asyncio.Protocol = make(app_state=app_state | {"connection": self}, **settings)
        self._loop = asyncio.get_running_loop()
        self._received = 0
        """Bytes since the latest request's head."""
        self._headers: list[tuple[bytes, bytes]] = []
        self._size_check: asyncio.Handle | None = None
        self._answering = 0
        self._waited_from_s: float | None = time.monotonic()
        """For a head or the rest of a body. None while it is the service's turn."""
        self._unsent, self._sent_at_s = 0, time.monotonic()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._timer = self._loop.call_later(SILENT_S / CHECKS, self._check_silence)
        self._http.connection_made(transport)

    def data_received(self, data: bytes) -> None:
        self._http.data_received(data)
        self._received += len(data)
        if self._received > MAX_HEAD_BYTES:
            # After any request that has begun in this turn of the loop, which may bring more data.
            if self._size_check:
                self._size_check.cancel()
            self._size_check = self._loop.call_soon(self._check_size)

    def eof_received(self) -> bool | None:
        return self._http.eof_received()

    def connection_lost(self, error: Exception | None) -> None:
        self._timer.cancel()
        self._size_check = None
        self._http.connection_lost(error)
        del self._http  # It points back here, and would wait for the garbage collector.

    def pause_writing(self) -> None:
        self._http.pause_writing()

    def resume_writing(self) -> None:
        self._sent_at_s = time.monotonic()
        self._http.resume_writing()

    async def serve(self, app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
        if self._received > MAX_HEAD_BYTES and _head_bytes(scope) > MAX_HEAD_BYTES:
            app = _TOO_LARGE
        self._received, self._headers, self._waited_from_s = 0, scope["headers"], None
        began_s, more_body = time.monotonic(), True

        async def timed_receive() -> Message:
            nonlocal more_body
            if not more_body:  # A stream is listening for the client to leave.
                return await receive()
            self._waited_from_s = began_s
            message = await receive()
            self._waited_from_s, more_body = None, message.get("more_body", False)
            return message

        self._answering += 1
        try:
            await app(scope, timed_receive, send)
        finally:
            self._answering -= 1
            if not self._answering:
                self._waited_from_s = time.monotonic()

    def _check_size(self) -> None:
        if self._transport.is_closing():
            return
        if self._received > MAX_HEAD_BYTES + _body_bytes(self._headers):
            if not self._answering:
                head = b"".join(b"%b: %b\r\n" % header for header in _TOO_LARGE.raw_headers)
                status = b"HTTP/1.1 431 Request Header Fields Too Large"
                self._transport.write(b"%b\r\n%b\r\n%b" % (status, head, bytes(_TOO_LARGE.body)))
            self._transport.close()

    def _check_silence(self) -> None:
        now_s, unsent = time.monotonic(), self._transport.get_write_buffer_size()
        if not unsent or unsent != self._unsent:
            self._unsent, self._sent_at_s = unsent, now_s
        # A client that is still reading a long answer is not silent.
        since_s = self._sent_at_s if unsent else self._waited_from_s or now_s
        if (left_s := since_s + SILENT_S - now_s) > 0:
            self._timer = self._loop.call_later(min(left_s, SILENT_S / CHECKS), self._check_silence)
        else:
            self._transport.abort()


def over_connections(app: ASGIApp) -> ASGIApp:
    """The app for a server whose `http` is Connection."""
    return partial(_serve, app)


async def _serve(app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
    if scope["type"] == "http":
        await scope["state"]["connection"].serve(app, scope, receive, send)
    else:
        await app(scope, receive, send)


def _head_bytes(scope: Scope) -> int:
    lines = (len(name) + len(value) + len(b": \r\n") for name, value in scope["headers"])
    return len(scope["raw_path"]) + len(scope["query_string"]) + sum(lines)


def _body_bytes(headers: list[tuple[bytes, bytes]]) -> int:
    """The most that may follow a head. uvicorn discards a body that is answered unread."""
    named = dict(headers)
    if b"transfer-encoding" in named:
        return MAX_CHUNKED_BYTES
    return int(named.get(b"content-length", b"").lstrip(b"0") or 0)
