"""Serves the console's pages and the JSON that they read."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from fastapi.responses import RedirectResponse
from pydantic_core import to_json
from typing_extensions import TypedDict

from service.console.ladder import Ladder, ladder
from service.console.overview import Overview, overview
from service.console.pages import file_response, load_files
from service.console.sightings import is_laying_over
from service.console.tallies import Tallies
from service.desk import Desk
from service.http.fields import MAX_ID_LENGTH
from service.refusals import Problem, Problems, Refusal

Id = Annotated[str, Query(min_length=1, max_length=MAX_ID_LENGTH)]
OptionalId = Annotated[str | None, Query(min_length=1, max_length=MAX_ID_LENGTH)]

_REFUSALS: dict[int | str, dict[str, Any]] = {
    404: {"model": Problems, "description": "There is no such route, vehicle or simulation"},
}


class Vehicle(TypedDict):
    """The trip that a bus is on. One that is `laying_over` must not leave before its time."""

    trip_id: str
    route_name: str
    destination: str
    laying_over: bool


def console_router(desk: Desk) -> APIRouter:
    router, files, tallies = APIRouter(tags=["console"]), load_files(), Tallies()

    @router.get("/", include_in_schema=False)
    async def home() -> Response:
        # Relative, like every address in the pages, so that a proxy may add a prefix.
        return RedirectResponse("console")

    @router.get("/console", include_in_schema=False)
    async def console() -> Response:
        return file_response("console.html", files["console.html"])

    @router.get("/driver", include_in_schema=False)
    async def driver() -> Response:
        return file_response("driver.html", files["driver.html"])

    @router.get("/console/{name}", include_in_schema=False)
    async def static(name: str) -> Response:
        if name not in files:
            raise Refusal(404, Problem(loc=["path"], msg="no such file", type="unknown_file"))
        return file_response(name, files[name])

    @router.get("/v1/routes", response_model=Overview, responses=_REFUSALS)
    async def routes(simulation_id: OptionalId = None) -> Response:
        """Every route's buses, regularity and standing commands."""
        controller = desk.view(simulation_id)
        return _fresh(overview(desk, controller, tallies.of(controller)))

    @router.get("/v1/ladder", response_model=Ladder, responses=_REFUSALS)
    async def route_ladder(route_id: Id, simulation_id: OptionalId = None) -> Response:
        """One route's stops, buses, headways and advice, and its last hour of passages."""
        controller = desk.view(simulation_id)
        if route_id not in controller.schedule.route_patterns:
            raise _unknown("route", "the network has no such route")
        return _fresh(ladder(controller, route_id, desk.zone))

    @router.get("/v1/vehicle", response_model=Vehicle, responses=_REFUSALS)
    async def vehicle(vehicle_id: Id, simulation_id: OptionalId = None) -> Response:
        """The trip that a bus last reported on."""
        controller = desk.view(simulation_id)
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
            )
        )

    return router


def _fresh(body: object) -> Response:
    """Not validated against its model again, since buses wait while the event loop is here."""
    content = to_json(body, inf_nan_mode="null")
    return Response(content, headers={"Cache-Control": "no-store"}, media_type="application/json")


def _unknown(thing: str, message: str) -> Refusal:
    return Refusal(404, Problem(loc=["query", f"{thing}_id"], msg=message, type=f"unknown_{thing}"))
