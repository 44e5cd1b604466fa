"""Polls an agency's feeds, and hands the service their stop events and their changes to trips."""

import asyncio
import logging
import math
from collections import Counter, deque
from collections.abc import Sequence
from functools import partial
from itertools import islice
from typing import get_args

import prometheus_client
from google.transit import gtfs_realtime_pb2 as pb

from service.errors import ApiError
from service.holding import HoldingService
from service.realtime.feed_commands import FeedCommands
from service.realtime.polling import FeedPoller, Poll
from service.realtime.source import FeedSource
from service.slices import PAUSE_S
from unbunch.control.clocks import STALE_S, TOO_NEW_S
from unbunch.control.events import StopEvent
from unbunch.errors import ServiceError
from unbunch.positions.messages import TripName, parse_message
from unbunch.positions.reports import DROPPED, FeedSnapshot, Outcome, read_positions
from unbunch.positions.tracker import Tracker
from unbunch.positions.trip_changes import with_added_trips

BATCH = 50
"""Events handled at a time. Requests are answered in between."""
MAX_BACKLOG = 200_000
"""Events kept while the journal is down: about an hour of 2,000 buses."""

log = logging.getLogger(__name__)


class TripsPoller(FeedPoller):
    """Of a TripUpdates feed. Its predictions are not read."""

    title = "the GTFS-Realtime trips feed"

    def __init__(
        self,
        service: HoldingService,
        url: str,
        headers: str | Sequence[str] = (),
        interval_s: float = 10.0,
    ) -> None:
        polls = prometheus_client.Counter(
            "unbunch_feed_trip_polls",
            "Polls of the GTFS-Realtime TripUpdates feed.",
            ["outcome"],
            registry=service.metrics.registry,
        )
        super().__init__(FeedSource(url, headers), interval_s, polls)
        self._service = service
        self.commands = FeedCommands(service, "trip_updates")
        self._unfit: str | None = None

    async def read(self, content: bytes) -> None:
        message = await asyncio.to_thread(parse_message, content)
        if not message.HasField("header"):
            self._unfit = "it has no content"
        elif message.entity and not any(map(_is_about_a_trip, message.entity)):
            # It says nothing of cancellations, so it withdraws none.
            deletes = all(each.is_deleted for each in message.entity)
            self._unfit = None if deletes else "it has no trip updates: check --gtfs-rt-trips"
        else:
            self._unfit = None
        if not self._unfit:
            await self.commands.read(message)

    def judge(self) -> tuple[Poll, str | None]:
        if self._unfit:
            return "empty", self._unfit
        changes, now_s = self.commands.changes, self._service.live.now()
        if changes and changes.time_s and now_s and changes.time_s < now_s - STALE_S:
            return "stale", f"it is more than {STALE_S:.0f} s old"
        return "ok", None

    async def deliver(self, fetched: bool) -> None:
        if fetched:
            await self.commands.deliver()


def _is_about_a_trip(entity: pb.FeedEntity) -> bool:
    return bool(entity.HasField("trip_update") or entity.HasField("trip_modifications"))


class Poller(FeedPoller):
    """Of a VehiclePositions feed, which may hold trip updates too."""

    def __init__(
        self,
        service: HoldingService,
        url: str,
        headers: str | Sequence[str] = (),
        interval_s: float = 10.0,
        trips: TripsPoller | None = None,
    ) -> None:
        source, registry = FeedSource(url, headers), service.metrics.registry
        polls = prometheus_client.Counter(
            "unbunch_feed_polls", "Polls of the GTFS-Realtime feed.", ["outcome"], registry=registry
        )
        super().__init__(source, interval_s, polls)
        self._service, self._trips = service, trips
        self._tracker = Tracker()
        self._commands = FeedCommands(service, "vehicle_positions")
        self._backlog: deque[StopEvent] = deque(maxlen=MAX_BACKLOG)
        self._refused = False
        self._snapshot = FeedSnapshot(None, [], Counter())
        self._mismatched: str | None = None

        reports = prometheus_client.Counter(
            "unbunch_feed_reports", "Vehicle reports in the feed.", ["outcome"], registry=registry
        )
        self._reports = {outcome: reports.labels(outcome) for outcome in get_args(Outcome)}
        self._count_dropped_reports = service.metrics.drop_counter("report", DROPPED)
        self._count_dropped_events = service.metrics.drop_counter(
            "event", ("backlog_full", "error")
        )
        self._timestamp = prometheus_client.Gauge(
            "unbunch_feed_timestamp_seconds",
            "The feed's own time when it was last read. 0 until then.",
            registry=registry,
        )

    def warnings(self) -> list[str]:
        found = super().warnings()
        if self._refused:
            found.append(f"{len(self._backlog):,} events from the feed are waiting for the store")
        return found

    async def read(self, content: bytes) -> None:
        """In another thread, since a big feed takes long enough to hold up the answers."""
        wall_s = self._service.live.now() if self._service.clock == "wall" else None
        message = await asyncio.to_thread(parse_message, content)
        await self._commands.read(message)
        schedule, added = self._service.live.schedule, self._added_trips()

        def derive() -> tuple[FeedSnapshot, list[StopEvent], Counter[Outcome]]:
            snapshot = read_positions(message, wall_s)
            self._service.agency.note_vehicles(message)
            reports = with_added_trips(snapshot.reports, added, schedule)
            now_s = wall_s or snapshot.time_s or math.nan
            return snapshot, *self._tracker.derive(schedule, reports, now_s)

        snapshot, events, outcomes = await asyncio.to_thread(derive)
        overflow = max(len(self._backlog) + len(events) - MAX_BACKLOG, 0)
        self._count_dropped_events({"backlog_full": overflow})
        self._backlog += events
        self._count_dropped_reports(snapshot.dropped + self._tracker.dropped)
        outcomes += snapshot.left_out
        for outcome, count in outcomes.items():
            self._reports[outcome].inc(count)
        if snapshot.time_s is not None:
            self._timestamp.set(snapshot.time_s)
        self._snapshot, self._mismatched = snapshot, _mismatch(outcomes)

    def judge(self) -> tuple[Poll, str | None]:
        if not self._snapshot.reports and not self._snapshot.dropped:
            return "empty", "it has no vehicle positions"
        if problem := _staleness(self._snapshot, self._now_s()):
            return "stale", problem
        return "ok", self._mismatched

    async def deliver(self, fetched: bool) -> None:
        if fetched:
            await self._commands.deliver()
        await self._hand_over_events()

    def _added_trips(self) -> dict[str, TripName]:
        feeds = self._commands, *([self._trips.commands] if self._trips else [])
        return {id_: name for f in feeds if f.changes for id_, name in f.changes.added.items()}

    def _now_s(self) -> float:
        clock_s = self._service.live.now() or 0.0
        return (
            clock_s if self._service.clock == "wall" else max(clock_s, self._snapshot.time_s or 0.0)
        )

    async def _hand_over_events(self) -> None:
        self._refused = False
        while batch := list(islice(self._backlog, BATCH)):
            try:
                await self._service.together(partial(self._service.handle, batch, None))
            except ApiError:
                self._refused = True
                return
            except Exception:
                # Sent again, it would fail again, and hold up every event behind it.
                log.exception("events from the GTFS-Realtime feed were dropped")
                self._count_dropped_events({"error": len(batch)})
            for _ in batch:
                self._backlog.popleft()
            await asyncio.sleep(PAUSE_S)


def pollers_for(
    service: HoldingService,
    positions_url: str | None,
    trips_url: str | None,
    headers: Sequence[str],
    interval_s: float,
) -> list[FeedPoller]:
    """Raises ServiceError."""
    try:
        trips = TripsPoller(service, trips_url, headers, interval_s) if trips_url else None
    except ServiceError as error:
        raise ServiceError(f"cannot poll --gtfs-rt-trips: {error}") from None
    positions = (
        Poller(service, positions_url, headers, interval_s, trips) if positions_url else None
    )
    return [poller for poller in (trips, positions) if poller]


def _staleness(snapshot: FeedSnapshot, now_s: float) -> str | None:
    if snapshot.time_s is None:
        return "it gives no usable timestamp"
    newest_s = max((report.time_s for report in snapshot.reports), default=snapshot.time_s)
    if min(snapshot.time_s, newest_s) < now_s - STALE_S:
        return f"its positions are more than {STALE_S:.0f} s old"
    return None


def _mismatch(outcomes: Counter[Outcome]) -> str | None:
    if outcomes["used"] or outcomes["repeated"] or outcomes["unplaced"]:
        return None
    if outcomes["bad_time"] > outcomes["not_in_network"] + outcomes["unusable"]:
        return f"its times are far behind the clock, or more than {TOO_NEW_S:.0f} s ahead"
    return "none of its vehicles is on a trip or route of this network"
