"""Serves the console's pages and the JSON that they read."""

from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from fastapi.responses import RedirectResponse
from pydantic_core import to_json
from typing_extensions import TypedDict

from service.console.ladder import Ladder, ladder
from service.console.overview import Overview, RouteCountCache, overview
from service.console.vehicle_positions import has_timetabled_wait, is_laying_over
from service.errors import ApiError, Problem, Problems
from service.holding import HoldingService
from service.http.bodies import MAX_ID_LENGTH

FOLDER = Path(__file__).with_name("static")
# Not `mimetypes`: on Windows it may call a script plain text, which browsers refuse to run.
MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
CONTENT_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
)
HEADERS = {
    "Content-Security-Policy": "; ".join(CONTENT_POLICY),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}
Id = Annotated[str, Query(min_length=1, max_length=MAX_ID_LENGTH)]
OptionalId = Annotated[str | None, Query(min_length=1, max_length=MAX_ID_LENGTH)]
_NOT_FOUND: dict[int | str, dict[str, Any]] = {
    404: {"model": Problems, "description": "There is no such route, vehicle or simulation"},
}


def _load_files() -> dict[str, bytes]:
    """By name. Read once, so that no request's path ever reaches the file system."""
    return {path.name: path.read_bytes() for path in FOLDER.iterdir() if path.suffix in MEDIA_TYPES}


def _file_response(name: str, content: bytes) -> Response:
    return Response(content, headers=HEADERS, media_type=MEDIA_TYPES[Path(name).suffix])


class Vehicle(TypedDict):
    """The trip that a bus is on. On a layover or a timetabled wait, it must not leave early."""

    trip_id: str
    route_name: str
    destination: str
    laying_over: bool
    timetabled_wait: bool


def console_router(service: HoldingService) -> APIRouter:
    router, files, counts_by_route = APIRouter(tags=["console"]), _load_files(), RouteCountCache()

    @router.get("/", include_in_schema=False)
    async def home() -> Response:
        # Relative, like every address in the pages, so that a proxy may add a prefix.
        return RedirectResponse("console")

    @router.get("/console", include_in_schema=False)
    async def console() -> Response:
        return _file_response("console.html", files["console.html"])

    @router.get("/driver", include_in_schema=False)
    async def driver() -> Response:
        return _file_response("driver.html", files["driver.html"])

    @router.get("/console/{name}", include_in_schema=False)
    async def static(name: str) -> Response:
        if name not in files:
            raise ApiError(404, Problem(loc=["path"], msg="no such file", type="unknown_file"))
        return _file_response(name, files[name])

    @router.get("/v1/routes", response_model=Overview, responses=_NOT_FOUND)
    async def routes(simulation_id: OptionalId = None) -> Response:
        """Every route's buses, regularity and standing commands."""
        controller = service.view(simulation_id)
        return _fresh(overview(service, controller, counts_by_route.of(controller)))

    @router.get("/v1/ladder", response_model=Ladder, responses=_NOT_FOUND)
    async def route_ladder(route_id: Id, simulation_id: OptionalId = None) -> Response:
        """One route's stops, buses, headways and advice, and its last hour of passages."""
        controller = service.view(simulation_id)
        if route_id not in controller.schedule.route_patterns:
            raise _unknown("route", "the network has no such route")
        return _fresh(ladder(controller, route_id, service.zone))

    @router.get("/v1/vehicle", response_model=Vehicle, responses=_NOT_FOUND)
    async def vehicle(vehicle_id: Id, simulation_id: OptionalId = None) -> Response:
        """The trip that a bus last reported on."""
        controller = service.view(simulation_id)
        bus, network = controller.state.registry.buses.get(vehicle_id), controller.network
        if bus is None:
            raise _unknown("vehicle", "this vehicle has not reported lately")
        pattern = network.patterns[bus.current.run.pattern]
        return _fresh(
            Vehicle(
                trip_id=bus.current.trip.id,
                route_name=network.routes[pattern.route].name,
                destination=network.stops[pattern.stops[-1]].name,
                laying_over=is_laying_over(bus.current.run),
                timetabled_wait=has_timetabled_wait(bus.current.run),
            )
        )

    return router


def _fresh(body: object) -> Response:
    """Not validated against its model again, since buses wait while the event loop is here."""
    content = to_json(body, inf_nan_mode="null")
    return Response(content, headers={"Cache-Control": "no-store"}, media_type="application/json")


def _unknown(thing: str, message: str) -> ApiError:
    return ApiError(
        404, Problem(loc=["query", f"{thing}_id"], msg=message, type=f"unknown_{thing}")
    )
