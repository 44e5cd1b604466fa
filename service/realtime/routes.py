"""`GET /v1/gtfs-rt/trip-updates`, for riders' apps."""

import asyncio
import time
from dataclasses import dataclass
from email.utils import formatdate
from typing import Annotated

from fastapi import APIRouter, Header, Response

from service.agency import AgencyNames
from service.holding import HoldingService
from service.realtime.trip_updates import entities, header
from service.slices import in_slices
from unbunch.control.controller import Controller
from unbunch.network.calendar import day_start_s, service_span

PATH = "/v1/gtfs-rt/trip-updates"
SMALL_FLEET = 200
"""With no more buses and cancelled trips than this, the feed is built again for every poll."""
REUSE_S_EACH = 0.002
"""A larger feed is reused this long for each, several times what it takes to build."""
MAX_REUSE_S = 15.0
MAX_AHEAD_S = 5
"""New content needs a new timestamp, which may be this far ahead of the clock."""
FEEDS_KEPT = 8


class ProtobufResponse(Response):
    media_type = "application/x-protobuf"


@dataclass(frozen=True, slots=True)
class PublishedFeed:
    timestamp_s: int
    entities: bytes
    unique: bool
    """No other content has had this timestamp."""
    withholding: object
    cancelled: object
    reuse_until_s: float
    """On the monotonic clock."""


class TripUpdatesFeeds:
    """Builds a fleet's feed in slices, and shares it among those who poll."""

    def __init__(self, service: HoldingService) -> None:
        self._service = service
        self._feeds: dict[str | None, PublishedFeed] = {}
        self._one_at_a_time = asyncio.Lock()

    async def current(self, simulation_id: str | None) -> PublishedFeed:
        async with self._one_at_a_time:
            fleet, feed = self._service.view(simulation_id), self._feeds.get(simulation_id)
            stale = feed is None or time.monotonic() >= feed.reuse_until_s
            if feed is None or stale or feed.cancelled != fleet.commands.cancelled:
                feed = await self._build(fleet, feed)
            # A pause that comes while it is built is obeyed too.
            while feed.withholding != self._withholding(fleet := self._service.view(simulation_id)):
                feed = await self._build(fleet, feed)
            self._feeds.pop(simulation_id, None)
            self._feeds[simulation_id] = feed
            if len(self._feeds) > FEEDS_KEPT:
                del self._feeds[next(id_ for id_ in self._feeds if id_ is not None)]
            return feed

    async def _build(self, fleet: Controller, last: PublishedFeed | None) -> PublishedFeed:
        withholding = self._withholding(fleet)
        cancelled, now_s = frozenset(fleet.commands.cancelled), _now_s(fleet)
        agency = self._service.agency if fleet is self._service.live else AgencyNames()
        content = await in_slices(entities(fleet, now_s, agency))
        timestamp_s, unique = now_s, True
        if last and now_s <= last.timestamp_s <= now_s + MAX_AHEAD_S:
            changed = content != last.entities
            timestamp_s = min(last.timestamp_s + changed, now_s + MAX_AHEAD_S)
            unique = timestamp_s > last.timestamp_s or (last.unique and not changed)
        size = len(fleet.view().vehicle_ids()) + len(cancelled)
        reuse_s = 0.0 if size <= SMALL_FLEET else min(REUSE_S_EACH * size, MAX_REUSE_S)
        until_s = time.monotonic() + reuse_s
        return PublishedFeed(timestamp_s, content, unique, withholding, cancelled, until_s)

    def _withholding(self, fleet: Controller) -> object:
        """All that decides whose advice is issued, and what dispatchers have done to the runs."""
        plan = self._service.pilots.plan
        given = frozenset((each, each.found) for each in fleet.commands.origins if not each.source)
        return id(fleet), plan and plan.id, given


def _now_s(fleet: Controller) -> int:
    """Until an event sets the events clock, it is the timetable's first day."""
    network = fleet.network
    return int(fleet.now() or max(day_start_s(service_span(network)[0], network.timezone), 1))


def trip_updates_router(service: HoldingService) -> APIRouter:
    router, feeds = APIRouter(tags=["advice"]), TripUpdatesFeeds(service)

    @router.head(PATH, include_in_schema=False)
    @router.get(
        PATH,
        response_class=ProtobufResponse,
        responses={
            304: {"description": "Not modified"},
            404: {"description": "No such simulation"},
        },
    )
    async def trip_updates(
        simulation_id: str | None = None,
        if_modified_since: Annotated[str | None, Header()] = None,
    ) -> Response:
        """GTFS-Realtime TripUpdates: trips under way, advised departures and cancelled trips."""
        feed = await feeds.current(simulation_id)
        modified = formatdate(feed.timestamp_s, usegmt=True)
        headers = {"Last-Modified": modified, "Cache-Control": "no-cache"}
        if feed.unique and if_modified_since == modified:
            return Response(status_code=304, headers=headers)
        return ProtobufResponse(header(feed.timestamp_s) + feed.entities, headers=headers)

    return router
