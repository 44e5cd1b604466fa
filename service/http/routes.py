"""The API's routes. All are async, so that only the event loop calls the HoldingService."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, FastAPI, Header, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import PlainTextResponse, StreamingResponse
from fastapi.routing import APIRoute
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.routing import request_response
from typing_extensions import TypedDict

from service.answers import Answer, Standing, answer_of, command_of, encode, local_time
from service.batching import RequestBatcher
from service.errors import ApiError, Problem, Problems, unknown_vehicle
from service.holding import Clock, HoldingService
from service.http.bodies import (
    JSON,
    AcknowledgementBody,
    CommandBody,
    EventBatch,
    ObservationBatch,
    parse,
    read_json,
)
from service.http.dry_run import try_command, try_events
from service.http.keys import Role
from service.http.openapi import described
from service.messages import Position
from service.slices import in_slices
from unbunch.dispatch.commands import Command
from unbunch.network.store import network_json

Reload = Callable[[str | None], Awaitable[None]]
"""Takes the name of the key that asked."""


class VehicleAdvice(TypedDict):
    """The answer to a bus's latest report, unless a command has withdrawn it since."""

    now: str | None
    clock: Clock
    reported_at: str
    stale: bool
    stop_name: str | None
    acknowledged_at: str | None
    decision: Answer


class EventStream(StreamingResponse):
    media_type = "text/event-stream"


class RequestRoute(APIRoute):
    """For an endpoint that takes the Request and gives a Response, so has nothing to be injected.

    FastAPI describes it, and it is served as Starlette serves its own.
    """

    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.app = request_response(self.endpoint)


def add_feed_routes(app: FastAPI, service: HoldingService) -> None:
    """What an AVL system calls. On the app itself, since an included router is slower to match."""
    batcher = RequestBatcher(service)

    async def events(request: Request) -> Response:
        """Report buses at stops and get their holds. The service works out the headways."""
        content = await read_json(request)
        batcher.check_room()
        batch = parse(content, EventBatch)
        if batch.dry_run:
            answered = try_events(service.live, batch.stop_events())
        else:
            answered = await batcher.handle(batch.stop_events(), batch.simulation_id)
        return Response(encode(answered, service.zone, batch.dry_run), media_type=JSON)

    async def decisions(request: Request) -> Response:
        """Get holds for your own headways. Nothing is remembered."""
        content = await read_json(request)
        batcher.check_room()
        answered = await batcher.decide(parse(content, ObservationBatch).situations())
        return Response(encode(answered, service.zone), media_type=JSON)

    add = partial(
        app.router.add_api_route, methods=["POST"], tags=["feed"], route_class_override=RequestRoute
    )
    add("/v1/events", events, **described(EventBatch))
    add("/v1/decisions", decisions, **described(ObservationBatch))


def advice_router(service: HoldingService) -> APIRouter:
    """Current advice, for those who did not send the event: by vehicle, and as a stream."""
    router = APIRouter(tags=["advice"])

    @router.get("/v1/advice", responses={404: {"model": Problems}})
    async def advice(vehicle_id: str, simulation_id: str | None = None) -> VehicleAdvice:
        """A vehicle's current advice."""
        fleet = service.view(simulation_id)
        bus, decision = fleet.view().bus(vehicle_id), fleet.advice(vehicle_id)
        if bus is None or decision is None:
            raise unknown_vehicle("query")
        now_s, seen_s = fleet.now(), service.acknowledged_s(vehicle_id, simulation_id)
        stop = fleet.schedule.stop_index.get(decision.stop_id or "")
        return {
            "now": None if now_s is None else local_time(now_s, service.zone),
            "clock": service.clock,
            "reported_at": local_time(bus.reported_s, service.zone),
            "stale": bus.stale,
            "stop_name": None if stop is None else fleet.network.stops[stop].name,
            "acknowledged_at": None if seen_s is None else local_time(seen_s, service.zone),
            "decision": answer_of(decision, service.zone),
        }

    @router.post("/v1/acknowledgements", **described(AcknowledgementBody))
    async def acknowledge(request: Request) -> VehicleAdvice:
        """Record that a driver has seen their bus's advice."""
        body = parse(await read_json(request), AcknowledgementBody)
        bus, seen = (body.vehicle_id, body.simulation_id), (body.stop_id, body.depart_at)
        await service.together(partial(service.acknowledge, *bus, _sender(request), *seen))
        return await advice(*bus)

    @router.get("/v1/advice/stream", response_class=EventStream)
    async def stream(
        route_id: str | None = None,
        vehicle_id: str | None = None,
        simulation_id: str | None = None,
        last_event_id: Annotated[str, Header(description="Of the last message read.")] = "",
    ) -> EventStream:
        """Server-sent events: each `decision` and `command`, from now on or after an id."""
        service.view(None)
        if not (after := Position.parse(last_event_id)) and last_event_id:
            message = "this is not the id of a message of the stream"
            raise ApiError(422, Problem(loc=["header", "last-event-id"], msg=message, type="no_id"))
        messages = service.subscriptions.stream(simulation_id, route_id, vehicle_id, after)
        return EventStream(
            messages, headers={"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
        )

    return router


def dispatch_router(service: HoldingService, reload: Reload | None) -> APIRouter:
    """What a dispatcher calls."""
    router = APIRouter(tags=["dispatch"])

    def listed(commands: list[Command]) -> Standing:
        return {"standing": [command_of(each, service.zone) for each in commands]}

    @router.post("/v1/commands", **described(CommandBody))
    async def command(request: Request) -> Standing:
        """Pause holding, close stops, cancel a trip, direct a vehicle, or undo any of these."""
        body = parse(await read_json(request), CommandBody)
        if body.dry_run:
            return {**listed(try_command(service.live, body.command())), "dry_run": True}
        obey = partial(service.command, body.command(), body.simulation_id, _sender(request))
        return listed(await service.together(obey))

    @router.get("/v1/commands", responses={404: {"model": Problems}})
    async def standing(simulation_id: str | None = None) -> Standing:
        """The commands that stand."""
        return listed(service.view(simulation_id).commands.standing())

    if reload:

        @router.post("/v1/reload", responses={422: {"model": Problems}})
        async def reload_files(request: Request) -> dict[str, Any]:
            """Read the network, model, limits and keys again. If one is bad, nothing changes."""
            await reload(_sender(request))
            return _served(service)

    return router


def status_router(service: HoldingService) -> APIRouter:
    """What operators and their monitors call."""
    router = APIRouter(tags=["status"])

    @router.get("/v1/model")
    async def model() -> dict[str, Any]:
        """The model in use, and the network and clock that it is served with."""
        return _served(service)

    @router.get("/v1/network", response_model=dict[str, Any])
    async def network() -> Response:
        """The network file that is served."""
        content = await run_in_threadpool(network_json, service.live.network)
        return Response(content, media_type=JSON)

    @router.get("/v1/access")
    async def access(request: Request) -> dict[str, Role | None]:
        """The role of the caller's key. Null where the service has no keys."""
        return {"role": key.role if (key := request.scope["key"]) else None}

    @router.get("/healthz")
    async def health() -> dict[str, str]:
        """The process is alive."""
        return {"status": "ok"}

    @router.get("/readyz")
    async def readiness() -> dict[str, str | list[str]]:
        """The network and the model are loaded, and the journal works."""
        service.view(None)
        return {"status": "ready", "warnings": service.warnings()}

    @router.get("/metrics", response_class=PlainTextResponse)
    async def metrics() -> Response:
        """Prometheus metrics."""
        return Response(
            await in_slices(service.metrics.exposition()), media_type=CONTENT_TYPE_PLAIN_0_0_4
        )

    return router


def _sender(request: Request) -> str | None:
    return key.name if (key := request.scope["key"]) else None


def _served(service: HoldingService) -> dict[str, Any]:
    live = service.live
    return live.policy.describe() | {
        "model": live.policy.label,
        "network": live.network.name,
        "timezone": live.network.timezone,
        "clock": service.clock,
    }
