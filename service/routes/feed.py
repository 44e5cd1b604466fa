"""What an AVL system calls."""

from fastapi import APIRouter, Request, Response

from service.desk import Desk
from service.http.answers import encode
from service.http.bodies import EventBatch, ObservationBatch
from service.http.express import Lane
from service.http.openapi import described
from service.http.reading import JSON, parse, read_json
from service.waiting import Queue


class Feed:
    def __init__(self, desk: Desk) -> None:
        self._desk, self._queue = desk, Queue(desk)
        self.events = Lane("/v1/events", self._events)
        self.decisions = Lane("/v1/decisions", self._decisions)

    async def _events(self, content: bytes) -> bytes:
        self._queue.check_room()
        batch = parse(content, EventBatch)
        decisions = await self._queue.handle(batch.stop_events(), batch.simulation_id)
        return encode(decisions, self._desk.zone)

    async def _decisions(self, content: bytes) -> bytes:
        self._queue.check_room()
        situations = parse(content, ObservationBatch).situations()
        return encode(await self._queue.decide(situations), self._desk.zone)


def feed_router(feed: Feed) -> APIRouter:
    router = APIRouter(tags=["feed"])

    @router.post(feed.events.path, **described(EventBatch))
    async def events(request: Request) -> Response:
        """Report buses at stops and get their holds. The service works out the headways."""
        return Response(await feed.events.answer(await read_json(request)), media_type=JSON)

    @router.post(feed.decisions.path, **described(ObservationBatch))
    async def decisions(request: Request) -> Response:
        """Get holds for your own headways. Nothing is remembered."""
        return Response(await feed.decisions.answer(await read_json(request)), media_type=JSON)

    return router
