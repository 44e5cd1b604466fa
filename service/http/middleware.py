"""What is done round every request: access is checked, replicas are caught up, and it is timed.

Access goes by method and path, so a new route is closed until it is listed.
"""

from dataclasses import dataclass, field
from ipaddress import ip_address
from time import perf_counter

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from service.errors import ApiError, Problem
from service.holding import HoldingService
from service.http.keys import Key, Role, find_key
from service.monitoring.metrics import Metrics

OPEN = frozenset(["/", "/healthz", "/readyz", "/docs", "/openapi.json", "/console", "/driver"])
OPEN_FOLDERS = ("/console/", "/docs/")
"""The pages hold no data: they ask for it with a key."""
STAFF: tuple[Role, ...] = ("viewer", "dispatcher")
READERS: dict[str, tuple[Role, ...]] = {
    "/v1/access": (*STAFF, "feed", "driver"),
    **dict.fromkeys(["/v1/model", "/v1/network", "/v1/gtfs-rt/trip-updates"], (*STAFF, "feed")),
    **dict.fromkeys(["/v1/advice", "/v1/vehicle", "/v1/vehicles"], (*STAFF, "driver")),
}
"""Staff read the rest."""
WRITERS: dict[str, tuple[Role, ...]] = {
    **dict.fromkeys(["/v1/events", "/v1/decisions"], ("feed",)),
    "/v1/acknowledgements": ("driver", "feed", "dispatcher"),
}
"""Dispatchers write the rest."""
READING = ("GET", "HEAD")
FLEET_PATHS = ("/v1/", "/readyz")
API_PATHS = (*FLEET_PATHS, "/healthz", "/metrics", "/openapi.json")


@dataclass
class Access:
    keys: list[Key] = field(default_factory=list)
    """With none, everyone may do everything."""


def roles_for(method: str, path: str) -> tuple[Role, ...] | None:
    """None: it is open to all."""
    if method not in READING:
        return WRITERS.get(path, ("dispatcher",))
    if path in OPEN or path.startswith(OPEN_FOLDERS):
        return None
    return READERS.get(path, STAFF)


class AccessMiddleware:
    """Leaves the caller's key, or None, in the scope."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app = app
        self._access = access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            try:
                scope["key"] = self._caller(scope)
            except ApiError as error:
                await error.response()(scope, receive, send)
                return
        await self._app(scope, receive, send)

    def _caller(self, scope: Scope) -> Key | None:
        headers, keys = dict(scope["headers"]), self._access.keys
        if scope["method"] not in READING and _from_another_site(headers, keyed=bool(keys)):
            message = (
                "a browser may send this only from the service's own pages, and without --keys "
                "only if they were opened by IP address or as localhost"
            )
            raise ApiError(403, Problem(loc=["header", "origin"], msg=message, type="cross_site"))
        if not keys or not (roles := roles_for(scope["method"], scope["path"])):
            return None
        scheme, _, offered = headers.get(b"authorization", b"").partition(b" ")
        key = find_key(keys, offered.strip()) if scheme.lower() == b"bearer" else None
        where: list[str | int] = ["header", "authorization"]
        if key is None:
            message = "send a valid key, as Authorization: Bearer KEY"
            problem = Problem(loc=where, msg=message, type="no_key")
            raise ApiError(401, problem, headers={"WWW-Authenticate": "Bearer"})
        if key.role not in roles:
            message = f"this needs a {' or '.join(roles)} key, and yours is a {key.role} key"
            raise ApiError(403, Problem(loc=where, msg=message, type="wrong_role"))
        return key


def _from_another_site(headers: dict[bytes, bytes], keyed: bool) -> bool:
    """Browsers send these headers, and a page can neither drop nor forge them."""
    origin, site = headers.get(b"origin"), headers.get(b"sec-fetch-site")
    if origin is None and site is None:
        return False
    host = headers.get(b"host", b"")
    if not keyed and not _is_address(host.decode("latin-1")):
        return True  # Another site can point its own name at our address, and so be same-origin.
    if site is not None:
        return site not in (b"same-origin", b"none")
    return origin not in (b"http://" + host, b"https://" + host)


def _is_address(host: str) -> bool:
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    try:
        ip_address(name)
    except ValueError:
        return name.lower() == "localhost"
    return True


def ignoring_last_slash(app: ASGIApp) -> ASGIApp:
    """Not for a page, whose links are relative to its address."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        if (path := scope.get("path", "")).endswith("/") and path.startswith(API_PATHS):
            scope["path"] = path.rstrip("/")
        await app(scope, receive, send)

    return serve


class CatchUpMiddleware:
    """A reader sees all that any replica has acknowledged, and nothing that is not yet stored."""

    def __init__(self, app: ASGIApp, service: HoldingService) -> None:
        self._app = app
        self._service = service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") in READING and scope["path"].startswith(FLEET_PATHS):
            await self._service.catch_up()
        await self._app(scope, receive, send)


class TimingMiddleware:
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
