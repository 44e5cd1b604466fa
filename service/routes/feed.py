"""What an AVL system calls."""

from fastapi import APIRouter, Request, Response

from service.desk import Desk
from service.http.answers import encode
from service.http.bodies import EventBatch, ObservationBatch
from service.http.openapi import described
from service.http.reading import JSON, read_body
from service.waiting import Queue


def feed_router(desk: Desk) -> APIRouter:
    router, queue = APIRouter(tags=["feed"]), Queue(desk)

    @router.post("/v1/events", **described(EventBatch))
    async def events(request: Request) -> Response:
        """Report buses at stops and get their holds. The service works out the headways."""
        batch = await read_body(request, EventBatch, queue.check_room)
        decisions = await queue.handle(batch.stop_events(), batch.simulation_id)
        return Response(encode(decisions, desk.zone), media_type=JSON)

    @router.post("/v1/decisions", **described(ObservationBatch))
    async def decisions(request: Request) -> Response:
        """Get holds for your own headways. Nothing is remembered."""
        batch = await read_body(request, ObservationBatch, queue.check_room)
        return Response(encode(await queue.decide(batch.situations()), desk.zone), media_type=JSON)

    return router
