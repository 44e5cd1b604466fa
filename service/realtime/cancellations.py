"""Keeps the trips that the service has cancelled for a feed equal to those that the feed lists."""

import asyncio
from contextlib import suppress
from itertools import islice

from google.transit import gtfs_realtime_pb2 as pb

from service.errors import ApiError
from service.holding import HoldingService
from service.slices import PAUSE_S, Steps
from unbunch.control.clocks import STALE_S
from unbunch.dispatch.commands import Command, CommandType, FeedName, RunName
from unbunch.positions.trip_changes import CAUSES, TripChanges, cancelled_runs, read_changes

SENDER = "GTFS-Realtime feed"
"""In the journal, in place of a key's name."""
OBEYED_AT_ONCE = 20
"""Commands that share a sync. Requests are answered in between."""
MIRROR_LAG_S = 900.0
"""A message up to this much older than the newest is a lagging mirror's, and is passed over."""


class FeedCancellations:
    """A change in the feed is obeyed at once.

    A change by another replica, which may have read a newer message, is left for STALE_S.
    Otherwise the two would undo each other's work at every poll.
    """

    def __init__(self, service: HoldingService, feed: FeedName) -> None:
        self._service, self._feed = service, feed
        self.changes: TripChanges | None = None
        """None until the feed has said anything, and nothing is withdrawn until then."""
        self._counted = True
        self._obeyed: set[RunName] | None = None
        self._differing_since_s: dict[RunName, float] = {}
        self._count_dropped = service.metrics.drop_counter("cancellation", (*CAUSES, "refused"))

    async def read(self, message: pb.FeedMessage) -> None:
        if not message.HasField("header"):
            return
        new = await asyncio.to_thread(read_changes, message, self.changes)
        newest_s = self.changes.time_s if self.changes else None
        if not (newest_s and new.time_s and 0 < newest_s - new.time_s < MIRROR_LAG_S):
            self.changes, self._counted = new, False

    async def deliver(self) -> None:
        if self.changes is None:
            return
        live, names = self._service.live, (name for _, name in self.changes.cancelled)
        listed, dropped = await asyncio.to_thread(
            cancelled_runs, names, live.schedule, self.changes.time_s, live.now()
        )
        deleted = (name for id_, name in self.changes.cancelled if id_ in self.changes.deleted)
        runs, _ = cancelled_runs(deleted, live.schedule, self.changes.time_s, live.now())
        self._service.agency.deleted[self._feed] = runs
        if not self._counted:
            self._count_dropped(dropped)
            self._counted = True
        with suppress(ApiError):  # The store is down, so the next poll does it.
            steps = self._obey(listed)
            while await self._service.together(lambda: len(list(islice(steps, OBEYED_AT_ONCE)))):
                await asyncio.sleep(PAUSE_S)
            self._obeyed = listed

    def _obey(self, listed: set[RunName]) -> Steps[None]:
        commands, now_s = self._service.view(None).commands, self._service.real_time()
        standing = set(commands.cancelled_by[self._feed])
        differing = listed.difference(commands.overruled) ^ standing
        since_s = {run: self._differing_since_s.get(run, now_s) for run in differing}
        self._differing_since_s = since_s
        changed = differing if self._obeyed is None else listed ^ self._obeyed
        for run in sorted(differing, key=repr):
            if run in changed or now_s - since_s[run] >= STALE_S:
                self._command("cancel_trip" if run in listed else "reinstate_trip", run)
                del since_s[run]
                yield

    def _command(self, type_: CommandType, run: RunName) -> None:
        try:
            self._service.obey(Command(type_, None, *run, source=self._feed), None, SENDER)
        except ApiError as error:
            if error.status >= 500:
                raise
            if type_ == "cancel_trip":
                self._count_dropped({"refused": 1})
