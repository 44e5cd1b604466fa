"""Limits the size of a request's head, and closes connections that go silent.

uvicorn does neither. So it is given an event loop that puts an asyncio protocol in front of each of
its own. That one follows the requests with a parser, and a middleware tells it of each answer.
"""

import asyncio
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any, cast

import httptools
from starlette.types import ASGIApp, Receive, Scope, Send

from service.errors import ApiError, Problem

if sys.platform == "win32":
    from asyncio import SelectorEventLoop as Loop
else:
    from uvloop import Loop

MAX_HEAD_BYTES = 32 * 1024
"""Of the request line and the headers."""
SILENT_S = 75
"""Longer than an AVL system's reporting interval, and than most proxies' idle time."""
CHECKS = 15
"""In each SILENT_S."""
UNSENT_BYTES = 16 * 1024
"""A stream is given no more to send while this much waits for its reader."""
LOOP = f"{__name__}:GuardedLoop"
"""For uvicorn's `loop` setting."""

_TOO_LARGE = ApiError(
    431,
    Problem(
        loc=["header"],
        msg=f"the request line and headers are over the limit of {MAX_HEAD_BYTES:,} bytes",
        type="head_too_large",
    ),
    headers={"Connection": "close"},
).response()


class GuardedLoop(Loop):
    def __init__(self) -> None:
        super().__init__()
        self.connections: dict[object, HttpConnection] = {}
        """By the addresses of both ends, as an ASGI scope has them."""

    async def create_server(  # type: ignore[override]
        self, protocol_factory: Callable[[], asyncio.Protocol], *where: Any, **settings: Any
    ) -> Any:
        return await super().create_server(
            lambda: HttpConnection(protocol_factory()), *where, **settings
        )


class HttpConnection(asyncio.Protocol):
    def __init__(self, http: asyncio.Protocol) -> None:
        self._http = http
        self._loop = _running_loop()
        self._parser = httptools.HttpRequestParser(self)
        self._head_bytes = 0
        """Of the lines that are complete."""
        self._unparsed_bytes = 0
        """Read since a head or any part of a body was complete."""
        self._too_large = False
        self._unanswered = 0
        """Whole requests. While there is one, it is the service's turn."""
        self._waited_from_s = time.monotonic()
        """For a head or the rest of a body."""
        self._unsent, self._sent_at_s = 0, time.monotonic()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._transport.set_write_buffer_limits(UNSENT_BYTES)
        ends = map(transport.get_extra_info, ("peername", "sockname"))
        self._ends = tuple(end and end[:2] for end in ends)
        self._loop.connections[self._ends] = self
        self._timer = self._loop.call_later(SILENT_S / CHECKS, self._check_silence)
        self._http.connection_made(transport)

    def data_received(self, data: bytes) -> None:
        self._unparsed_bytes += len(data)
        try:  # noqa: SIM105 (`suppress` would cost as much as the parsing)
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            pass  # uvicorn meets the same, and answers.
        if self._too_large or max(self._head_bytes, self._unparsed_bytes) > MAX_HEAD_BYTES:
            self._refuse()
        else:
            self._http.data_received(data)

    def eof_received(self) -> bool | None:
        return self._http.eof_received()

    def connection_lost(self, error: Exception | None) -> None:
        self._timer.cancel()
        self._loop.connections.pop(self._ends, None)
        self._http.connection_lost(error)
        del self._parser  # It points back here, and would wait for the garbage collector.

    def pause_writing(self) -> None:
        self._http.pause_writing()

    def resume_writing(self) -> None:
        self._sent_at_s = time.monotonic()
        self._http.resume_writing()

    def on_url(self, url: bytes) -> None:
        self._head_bytes += len(url)

    def on_header(self, name: bytes, value: bytes) -> None:
        self._head_bytes += len(name) + len(value) + len(b": \r\n")

    def on_headers_complete(self) -> None:
        self._too_large |= self._head_bytes > MAX_HEAD_BYTES
        self._unparsed_bytes, self._waited_from_s = 0, time.monotonic()

    def on_body(self, _: bytes) -> None:
        self._unparsed_bytes = 0

    def on_message_complete(self) -> None:
        self._head_bytes = self._unparsed_bytes = 0
        self._unanswered += 1

    def answered(self) -> None:
        self._unanswered -= 1
        self._waited_from_s = time.monotonic()

    def drop_if_stalled(self) -> None:
        if self._transport.get_write_buffer_size():
            self._transport.abort()

    def _refuse(self) -> None:
        if not self._transport.get_write_buffer_size():  # Or it would land inside an answer.
            head = b"".join(b"%b: %b\r\n" % header for header in _TOO_LARGE.raw_headers)
            status = b"HTTP/1.1 431 Request Header Fields Too Large"
            self._transport.write(b"%b\r\n%b\r\n%b" % (status, head, bytes(_TOO_LARGE.body)))
        self._transport.close()

    def _check_silence(self) -> None:
        now_s, unsent = time.monotonic(), self._transport.get_write_buffer_size()
        if not unsent or unsent != self._unsent:
            self._unsent, self._sent_at_s = unsent, now_s
        # A client that is still reading a long answer is not silent.
        idle_from_s = now_s if self._unanswered > 0 else self._waited_from_s
        if (left_s := (self._sent_at_s if unsent else idle_from_s) + SILENT_S - now_s) > 0:
            self._timer = self._loop.call_later(min(left_s, SILENT_S / CHECKS), self._check_silence)
        else:
            self._transport.abort()


def over_connections(app: ASGIApp) -> ASGIApp:
    """The app for a server whose `loop` is LOOP."""
    return partial(_serve, app)


def drop_stalled() -> None:
    """Close the connections whose clients have not read what they were sent."""
    for connection in list(_running_loop().connections.values()):
        connection.drop_if_stalled()


async def _serve(app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
    connection = _running_loop().connections.get((scope.get("client"), scope.get("server")))
    try:
        await app(scope, receive, send)
    finally:
        if connection:
            connection.answered()


def _running_loop() -> GuardedLoop:
    return cast(GuardedLoop, asyncio.get_running_loop())
