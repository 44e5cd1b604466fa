"""Polls a VehiclePositions feed, and hands the stop events in it to the HoldingService."""

import asyncio
import logging
import math
import time
import traceback
from collections import Counter, deque
from itertools import islice
from typing import Literal, get_args

import httpx2
import prometheus_client

from service.errors import ApiError
from service.holding import HoldingService
from service.realtime.source import Download, Source, Throttled, open_client
from unbunch.control.clocks import STALE_S, TOO_NEW_S
from unbunch.control.events import StopEvent
from unbunch.errors import FeedError, ServiceError
from unbunch.positions.reports import FeedSnapshot, Outcome, read_feed
from unbunch.positions.tracker import Tracker

Poll = Literal["ok", "unchanged", "stale", "empty", "throttled", "failed"]

MAX_INTERVAL_S = 300.0
MAX_BACK_OFF_S = 60.0
MAX_RETRY_AFTER_S = 900.0
BATCH = 100
"""Events handled at a time. Requests are answered in between."""
MAX_BACKLOG = 200_000
"""Events kept while the journal is down: about an hour of 2,000 buses."""

log = logging.getLogger(__name__)


class Poller:
    def __init__(
        self, service: HoldingService, url: str, header: str | None = None, interval_s: float = 10.0
    ) -> None:
        if not 0 < interval_s <= MAX_INTERVAL_S:
            raise ServiceError(
                f"the GTFS-Realtime interval must be above 0 and at most {MAX_INTERVAL_S:g} s"
            )
        self._service, self._source, self._interval_s = service, Source(url, header), interval_s
        self._tracker = Tracker()
        self._backlog: deque[StopEvent] = deque(maxlen=MAX_BACKLOG)
        self._refused = False
        self._download: Download | None = None
        self._snapshot = FeedSnapshot(None, [], Counter())
        self._mismatched: str | None = None
        self._problem: str | None = None
        self._back_off_s = interval_s

        registry = service.metrics.registry
        polls = prometheus_client.Counter(
            "unbunch_feed_polls", "Polls of the GTFS-Realtime feed.", ["outcome"], registry=registry
        )
        self._polls = {outcome: polls.labels(outcome) for outcome in get_args(Poll)}
        reports = prometheus_client.Counter(
            "unbunch_feed_reports", "Vehicle reports in the feed.", ["outcome"], registry=registry
        )
        self._reports = {outcome: reports.labels(outcome) for outcome in get_args(Outcome)}
        self._timestamp = prometheus_client.Gauge(
            "unbunch_feed_timestamp_seconds",
            "The feed's own time when it was last read. 0 until then.",
            registry=registry,
        )

    async def run(self) -> None:
        while True:
            try:
                async with open_client() as client:
                    while True:
                        await asyncio.sleep(await self.poll(client))
            except Exception as error:  # Such as a bad HTTPS_PROXY or SSL_CERT_FILE.
                self._polls["failed"].inc()
                self._log_problem(_describe_error(error))
                await asyncio.sleep(MAX_BACK_OFF_S)

    def warnings(self) -> list[str]:
        """What an operator should put right, though the service still answers."""
        found = [f"the GTFS-Realtime feed: {self._problem}"] if self._problem else []
        if self._refused:
            found.append(f"{len(self._backlog):,} events from the feed are waiting for the store")
        return found

    async def poll(self, client: httpx2.AsyncClient) -> float:
        """Poll once, and give the seconds to wait before the next time."""
        began_s, asked_s = time.monotonic(), 0.0
        outcome: Poll
        try:
            outcome, problem = await self._read(client)
        except Throttled as error:
            outcome, problem = "throttled", str(error)
            asked_s = min(error.wait_s, MAX_RETRY_AFTER_S)
        except FeedError as error:
            outcome, problem = "failed", str(error)
        except Exception as error:
            outcome, problem = "failed", _describe_error(error)
        await self._deliver()
        self._polls[outcome].inc()
        self._log_problem(problem)
        if outcome in ("throttled", "failed"):
            self._back_off_s = max(min(2 * self._back_off_s, MAX_BACK_OFF_S), self._interval_s)
            return max(self._back_off_s, asked_s)
        self._back_off_s = self._interval_s
        return max(self._interval_s - (time.monotonic() - began_s), 0.0)

    async def _read(self, client: httpx2.AsyncClient) -> tuple[Poll, str | None]:
        last = self._download
        download = await self._source.fetch(client, last.conditions if last else {}) or last
        changed = download is not None and (last is None or download.content != last.content)
        if download and changed:
            await self._derive(download.content)
        # Only now, or a feed that could not be read would next be taken as unchanged.
        self._download = download
        if not self._snapshot.reports and not self._snapshot.left_out:
            return "empty", "it has no vehicle positions"
        if problem := _staleness(self._snapshot, self._now_s()):
            return "stale", problem
        return "ok" if changed else "unchanged", self._mismatched

    def _now_s(self) -> float:
        clock_s = self._service.live.now() or 0.0
        return (
            clock_s if self._service.clock == "wall" else max(clock_s, self._snapshot.time_s or 0.0)
        )

    async def _derive(self, content: bytes) -> None:
        """In another thread, since a big feed takes long enough to hold up the answers."""
        wall_s = self._service.live.now() if self._service.clock == "wall" else None
        snapshot = await asyncio.to_thread(read_feed, content, wall_s)
        now_s = wall_s or snapshot.time_s or math.nan
        events, outcomes = await asyncio.to_thread(
            self._tracker.derive, self._service.live.schedule, snapshot.reports, now_s
        )
        self._backlog += events
        outcomes += snapshot.left_out
        for outcome, count in outcomes.items():
            self._reports[outcome].inc(count)
        if snapshot.time_s is not None:
            self._timestamp.set(snapshot.time_s)
        self._snapshot, self._mismatched = snapshot, _mismatch(outcomes)

    async def _deliver(self) -> None:
        self._refused = False
        while batch := list(islice(self._backlog, BATCH)):
            try:
                self._service.handle(batch, None)
            except ApiError:
                self._refused = True
                return
            except Exception:
                # Sent again, it would fail again, and hold up every event behind it.
                log.exception("events from the GTFS-Realtime feed were dropped")
            for _ in batch:
                self._backlog.popleft()
            await asyncio.sleep(0)

    def _log_problem(self, problem: str | None) -> None:
        """Log a change, not every poll."""
        feed = {"feed": self._source.name}
        if problem and problem != self._problem:
            log.warning("the GTFS-Realtime feed is in trouble", extra=feed | {"detail": problem})
        elif self._problem and not problem:
            log.info("the GTFS-Realtime feed has recovered", extra=feed)
        self._problem = problem


def _describe_error(error: Exception) -> str:
    """Its kind and where it was raised. Its own words might quote a credential."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"polling it raised {type(error).__name__} in {frame.name}, line {frame.lineno}"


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
