"""Polls one GTFS-Realtime feed for ever: when to ask again, and what to say when it fails."""

import asyncio
import logging
import time
import traceback
from abc import ABC, abstractmethod
from typing import Literal, get_args

import httpx2
import prometheus_client

from service.realtime.source import Download, FeedSource, Throttled, open_client
from unbunch.errors import FeedError, ServiceError

Poll = Literal["ok", "unchanged", "stale", "empty", "throttled", "failed"]

MAX_INTERVAL_S = 300.0
MAX_BACK_OFF_S = 60.0
MAX_RETRY_AFTER_S = 900.0

log = logging.getLogger(__name__)


class FeedPoller(ABC):
    title = "the GTFS-Realtime feed"

    def __init__(
        self, source: FeedSource, interval_s: float, polls: prometheus_client.Counter
    ) -> None:
        if not 0 < interval_s <= MAX_INTERVAL_S:
            raise ServiceError(
                f"the GTFS-Realtime interval must be above 0 and at most {MAX_INTERVAL_S:g} s"
            )
        self._source, self._interval_s = source, interval_s
        self._polls = {outcome: polls.labels(outcome) for outcome in get_args(Poll)}
        self._download: Download | None = None
        self._problem: str | None = None
        self._back_off_s = interval_s

    @abstractmethod
    async def read(self, content: bytes) -> None:
        """Take in new content. Raises FeedError."""

    @abstractmethod
    def judge(self) -> tuple[Poll, str | None]:
        """Whether the latest content is "ok", "stale" or "empty" now, and any problem with it."""

    @abstractmethod
    async def deliver(self, fetched: bool) -> None:
        """Hand the service what it has not had yet."""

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
        return [f"{self.title}: {self._problem}"] if self._problem else []

    async def poll(self, client: httpx2.AsyncClient) -> float:
        """Poll once, and give the seconds to wait before the next time."""
        began_s, asked_s = time.monotonic(), 0.0
        outcome: Poll
        try:
            outcome, problem = await self._fetch(client)
        except Throttled as error:
            outcome, problem = "throttled", str(error)
            asked_s = min(error.wait_s, MAX_RETRY_AFTER_S)
        except FeedError as error:
            outcome, problem = "failed", str(error)
        except Exception as error:
            outcome, problem = "failed", _describe_error(error)
        fetched = outcome not in ("throttled", "failed")
        await self.deliver(fetched)
        self._polls[outcome].inc()
        self._log_problem(problem)
        if not fetched:
            self._back_off_s = max(min(2 * self._back_off_s, MAX_BACK_OFF_S), self._interval_s)
            return max(self._back_off_s, asked_s)
        self._back_off_s = self._interval_s
        return max(self._interval_s - (time.monotonic() - began_s), 0.0)

    async def _fetch(self, client: httpx2.AsyncClient) -> tuple[Poll, str | None]:
        last = self._download
        download = await self._source.fetch(client, last.conditions if last else {}) or last
        changed = download is not None and (last is None or download.content != last.content)
        if download and changed:
            await self.read(download.content)
        # Only now, or a feed that could not be read would next be taken as unchanged.
        self._download = download
        outcome, problem = self.judge()
        return "unchanged" if outcome == "ok" and not changed else outcome, problem

    def _log_problem(self, problem: str | None) -> None:
        """Log a change, not every poll."""
        feed = {"feed": self._source.name}
        if problem and problem != self._problem:
            log.warning(f"{self.title} is in trouble", extra=feed | {"detail": problem})
        elif self._problem and not problem:
            log.info(f"{self.title} has recovered", extra=feed)
        self._problem = problem


def _describe_error(error: Exception) -> str:
    """Its kind and where it was raised. Its own words might quote a credential."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"polling it raised {type(error).__name__} in {frame.name}, line {frame.lineno}"
