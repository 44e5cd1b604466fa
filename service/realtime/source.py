"""Fetches a feed over HTTP, within limits, and keeps its credentials out of every message."""

import asyncio
import logging
import os
import re
import ssl
import zlib
from base64 import b64encode
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from socket import gaierror

import httpx2

from unbunch.errors import FeedError, ServiceError

MAX_FEED_BYTES = 16 << 20
MAX_REDIRECTS = 5
TIMEOUT_S = 20.0
"""For the whole fetch, so that a server which drips bytes cannot stall the polling."""

ACCEPT = "application/x-protobuf, application/protobuf, application/octet-stream;q=0.9, */*;q=0.1"

_HEADER = re.compile(r"([-!#$%&'*+.^_`|~0-9A-Za-z]+):[ \t]*([!-~][ -~]*)")
_VALIDATORS = {b"etag": b"If-None-Match", b"last-modified": b"If-Modified-Since"}

Headers = dict[bytes, bytes]


class Throttled(FeedError):
    def __init__(self, status: int, wait_s: float) -> None:
        super().__init__(f"it answered {status}, asking for fewer requests")
        self.wait_s = wait_s


@dataclass(frozen=True, slots=True)
class Download:
    content: bytes
    conditions: Headers
    """Headers that ask for the feed only if it has changed since this one."""


class FeedSource:
    def __init__(self, url: str, headers: str | Sequence[str]) -> None:
        if not (given := web_address(url)):
            raise ServiceError("the GTFS-Realtime URL must be like https://example.org/vehicles.pb")
        self._url = given.copy_with(userinfo=b"")
        self.name = f"{given.scheme}://{given.netloc.decode()}"
        """Fit for a log. Some agencies put the key in the path, so that is left out too."""
        self._secrets = list(map(_parse_header, [headers] if isinstance(headers, str) else headers))
        if given.userinfo and b"authorization" not in dict(self._secrets):
            pair = f"{given.username}:{given.password}".encode()
            self._secrets.append((b"authorization", b"Basic " + b64encode(pair)))

    async def fetch(self, client: httpx2.AsyncClient, conditions: Headers) -> Download | None:
        """None if it has not changed. Raises FeedError."""
        try:
            async with asyncio.timeout(TIMEOUT_S):
                return await self._follow(client, conditions)
        except TimeoutError:
            raise FeedError(f"it took more than {TIMEOUT_S:g} s to answer") from None
        except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
            raise FeedError(f"it cannot be fetched ({cause_of(error)})") from None

    async def _follow(self, client: httpx2.AsyncClient, conditions: Headers) -> Download | None:
        url = self._url
        for _ in range(MAX_REDIRECTS + 1):
            # httpx's own redirects would carry any header but Authorization to another origin.
            home = (url.scheme, url.netloc) == (self._url.scheme, self._url.netloc)
            headers = [*conditions.items(), *(self._secrets if home else ())]
            async with client.stream("GET", url, headers=headers) as response:
                if response.next_request is None:
                    return await _read(response, bool(conditions))
                url = response.next_request.url
        raise FeedError(f"it redirects more than {MAX_REDIRECTS} times")


def open_client() -> httpx2.AsyncClient:
    # These log each request's URL, query and all.
    for name in ("httpx2", "httpcore2"):
        logging.getLogger(name).setLevel(logging.WARNING)
    headers = {"User-Agent": "unbunch", "Accept": ACCEPT, "Accept-Encoding": "gzip"}
    return httpx2.AsyncClient(headers=headers, timeout=None)


def retry_after_s(headers: httpx2.Headers) -> float:
    """Retry-After as seconds, or as a date on the server's own clock. 0 if it is neither."""
    given = headers.get("retry-after", "").strip()
    if given.isascii() and given.isdigit():
        return float(given)
    until, now = _date(given), _date(headers.get("date", "")) or datetime.now(UTC)
    return max((until - now).total_seconds(), 0.0) if until else 0.0


def _date(text: str) -> datetime | None:
    with suppress(ValueError, OverflowError):
        moment = parsedate_to_datetime(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC)
    return None


def _parse_header(header: str) -> tuple[bytes, bytes]:
    if parts := _HEADER.fullmatch(header.strip()):
        return parts[1].lower().encode(), parts[2].encode()
    raise ServiceError('a GTFS-Realtime header must be one line of ASCII, as in "Name: value"')


def web_address(url: str) -> httpx2.URL | None:
    with suppress(httpx2.InvalidURL, ValueError):
        given = httpx2.URL(url)
        named = given.host and "%" not in given.host
        if given.scheme in ("http", "https") and named and 0 <= (given.port or 0) < 65536:
            return given
    return None


async def _read(response: httpx2.Response, conditional: bool) -> Download | None:
    status = response.status_code
    if status == 304 and conditional:
        return None
    if status == 429 or (status == 503 and "retry-after" in response.headers):
        raise Throttled(status, retry_after_s(response.headers))
    if not response.is_success:
        hint = ": check the key in --gtfs-rt-header" if status in (401, 403) else ""
        raise FeedError(f"it answered {status}{hint}")
    content = bytearray()
    async for chunk in response.aiter_raw():
        content += chunk
        _check_size(content)
    conditions = {
        _VALIDATORS[name.lower()]: value
        for name, value in response.headers.raw
        if name.lower() in _VALIDATORS
    }
    return Download(await asyncio.to_thread(_unzip, bytes(content)), conditions)


def _unzip(content: bytes) -> bytes:
    """By its first bytes, with which no protobuf can start, and never past the limit."""
    if not content.startswith(b"\x1f\x8b"):
        return content
    unzipper = zlib.decompressobj(wbits=31)
    with suppress(zlib.error):
        whole = unzipper.decompress(content, MAX_FEED_BYTES + 1)
        _check_size(whole)
        if unzipper.eof:
            return whole
    raise FeedError("its gzip data is broken")


def _check_size(content: bytes | bytearray) -> None:
    if len(content) > MAX_FEED_BYTES:
        raise FeedError(f"it is larger than the limit of {MAX_FEED_BYTES >> 20} MiB")


def cause_of(error: BaseException) -> str:
    """Never the library's own words, which may quote the request."""
    link: BaseException | None = error
    while link is not None:
        if isinstance(link, ssl.SSLError):
            return f"TLS: {getattr(link, 'verify_message', link.reason)}"
        if isinstance(link, gaierror):
            return "its host name is not known"
        if isinstance(link, OSError) and link.errno:
            return os.strerror(link.errno)
        link = link.__cause__ or link.__context__
    return type(error).__name__
