"""Current advice, for those who did not send the event: by vehicle, and as a stream."""

from fastapi import APIRouter
from fastapi.responses import StreamingResponse
from typing_extensions import TypedDict

from service.desk import Clock, Desk
from service.http.answers import Answer, answer_of, local_time
from service.refusals import Problem, Problems, Refusal
from unbunch.control.clocks import STALE_S


class VehicleAdvice(TypedDict):
    """The answer to a bus's latest report, unless a command has withdrawn it since."""

    now: str | None
    clock: Clock
    reported_at: str
    stale: bool
    stop_name: str | None
    decision: Answer


class EventStream(StreamingResponse):
    media_type = "text/event-stream"


def advice_router(desk: Desk) -> APIRouter:
    router = APIRouter(tags=["advice"])

    @router.get("/v1/advice", responses={404: {"model": Problems}})
    async def advice(vehicle_id: str, simulation_id: str | None = None) -> VehicleAdvice:
        """A vehicle's current advice."""
        fleet = desk.view(simulation_id)
        if not (told := fleet.advice(vehicle_id)):
            message = "this vehicle has not reported lately"
            raise Refusal(404, Problem(loc=["query", "vehicle_id"], msg=message, type="unknown"))
        now_s, reported_s = fleet.now(), fleet.state.registry.buses[vehicle_id].time_s
        stop = fleet.schedule.stop_index.get(told.stop_id or "")
        # A bus that stands until it was told to, as at a terminal, has nothing new to report.
        fresh_until_s = max(reported_s, told.depart_at or 0.0) + STALE_S
        return {
            "now": None if now_s is None else local_time(now_s, desk.zone),
            "clock": desk.clock,
            "reported_at": local_time(reported_s, desk.zone),
            "stale": now_s is not None and now_s > fresh_until_s,
            "stop_name": None if stop is None else fleet.network.stops[stop].name,
            "decision": answer_of(told, desk.zone),
        }

    @router.get("/v1/advice/stream", response_class=EventStream)
    async def stream(
        route_id: str | None = None, vehicle_id: str | None = None, simulation_id: str | None = None
    ) -> EventStream:
        """Server-sent events, from now on: each `decision`, and each `command`."""
        messages = desk.watchers.stream(simulation_id, route_id, vehicle_id)
        return EventStream(
            messages, headers={"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
        )

    return router
