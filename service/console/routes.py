"""Serves the console's pages and the JSON that they read."""

from typing import Annotated, Any

import segno
from fastapi import APIRouter, Query, Request, Response
from pydantic_core import to_json
from typing_extensions import TypedDict

from service.console.corridors import CorridorCache
from service.console.departures import Trips, route_trips
from service.console.facts import Describer
from service.console.ladder import Ladder, ladder
from service.console.overview import Overview, overview
from service.console.pages import start_page, static_file
from service.console.previews import Preview, preview
from service.console.route_counts import RouteCountCache
from service.console.vehicles import FoundVehicles, Vehicle, find_vehicles, vehicle
from service.errors import ApiError, Problem, Problems
from service.holding import HoldingService
from service.http.bodies import MAX_ID_LENGTH, CommandBody, parse, read_json
from service.http.openapi import described

MAX_ADDRESS_LENGTH = 1000
"""A phone cannot read a denser code from a screen."""

Id = Annotated[str, Query(min_length=1, max_length=MAX_ID_LENGTH)]
OptionalId = Annotated[str | None, Query(min_length=1, max_length=MAX_ID_LENGTH)]
Address = Annotated[str, Query(max_length=MAX_ADDRESS_LENGTH, pattern=r"^https?://[!-~]+$")]
_NOT_FOUND: dict[int | str, dict[str, Any]] = {
    404: {"model": Problems, "description": "There is no such route, vehicle or simulation"},
}


class QrCode(TypedDict):
    """From the top, with 1 for a dark square. It needs a light border of four squares."""

    rows: list[str]


def console_router(service: HoldingService) -> APIRouter:
    router, counts_by_route = APIRouter(tags=["console"]), RouteCountCache()
    corridors = CorridorCache()

    def fleet_with(route_id: str, simulation_id: str | None) -> Describer:
        describe = Describer(service, simulation_id)
        if route_id not in describe.fleet.schedule.route_patterns:
            message = "the network has no such route"
            problem = Problem(loc=["query", "route_id"], msg=message, type="unknown_route")
            raise ApiError(404, problem)
        return describe

    @router.get("/", include_in_schema=False)
    async def home(simulation_id: str | None = None) -> Response:
        return start_page(simulation_id)

    @router.get("/console", include_in_schema=False)
    async def console() -> Response:
        return static_file("console.html")

    @router.get("/driver", include_in_schema=False)
    async def driver() -> Response:
        return static_file("driver.html")

    @router.get("/console/{name}", include_in_schema=False)
    async def static(name: str) -> Response:
        return static_file(name)

    @router.get("/v1/routes", response_model=Overview, responses=_NOT_FOUND)
    async def routes(simulation_id: OptionalId = None) -> Response:
        """Every route's buses and regularity, and the commands in force."""
        describe = Describer(service, simulation_id)
        return _fresh(overview(service, describe, await counts_by_route.of(describe.fleet)))

    @router.get("/v1/ladder", response_model=Ladder, responses=_NOT_FOUND)
    async def route_ladder(route_id: Id, simulation_id: OptionalId = None) -> Response:
        """One route's stops, buses, advice and next departures, and its last hour of passages."""
        describe = fleet_with(route_id, simulation_id)
        return _fresh(ladder(describe, route_id, await corridors.of(describe.fleet.schedule)))

    @router.get("/v1/trips", response_model=Trips, responses=_NOT_FOUND)
    async def trips(route_id: Id, simulation_id: OptionalId = None) -> Response:
        """One route's trips that are under way or still to start today."""
        return _fresh(route_trips(fleet_with(route_id, simulation_id), route_id))

    @router.get("/v1/vehicle", response_model=Vehicle, responses=_NOT_FOUND)
    async def one_vehicle(vehicle_id: Id, simulation_id: OptionalId = None) -> Response:
        """A bus, by its id or its label: its trip, its advice and its gaps."""
        return _fresh(vehicle(Describer(service, simulation_id), vehicle_id, service.clock))

    @router.get("/v1/vehicles", response_model=FoundVehicles, responses=_NOT_FOUND)
    async def vehicles(search: Id, simulation_id: OptionalId = None) -> Response:
        """The buses whose id or label holds some text."""
        return _fresh(find_vehicles(Describer(service, simulation_id), search))

    @router.post("/v1/commands/preview", **described(CommandBody))
    async def preview_command(request: Request) -> Preview:
        """The gaps that a command about a trip or a vehicle would leave. Nothing changes."""
        body = parse(await read_json(request), CommandBody)
        return preview(Describer(service, body.simulation_id), body.command())

    @router.get("/v1/qr-code")
    def qr_code(address: Address) -> QrCode:  # Not async: it is slow, and reads no fleet.
        """A page's address as a QR code. Only the browser knows it, if there is a proxy."""
        return {"rows": ["".join(map(str, row)) for row in segno.make_qr(address, "M").matrix]}

    return router


def _fresh(body: object) -> Response:
    """Not validated against its model again, since buses wait while the event loop is here."""
    content = to_json(body, inf_nan_mode="null")
    return Response(content, headers={"Cache-Control": "no-store"}, media_type="application/json")
